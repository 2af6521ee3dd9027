// A node's readiness and taints, and what they mean for its pods.
#include "coordinator/admission.h"
#include "coordinator/affinity.h"
#include "coordinator/controllers.h"
#include "coordinator/volumes.h"

namespace podkeeper::coordinator {
namespace {

// For a pod that names a node which is about to join.
constexpr Duration kMissingNodePatience = 40s;

json::array taints_for(const Item& node, std::string_view readiness) {
  const std::map<std::string_view, bool> ours{
      {"node.kubernetes.io/not-ready", readiness != "True" && readiness != "Unknown"},
      {"node.kubernetes.io/unreachable", readiness == "Unknown"},
      {"node.kubernetes.io/unschedulable", node.spec()["unschedulable"].is_true()}};
  json::array taints;
  for (const JsonView taint : node.spec()["taints"].items()) {
    if (!ours.contains(taint["key"].text()) || taint["effect"].text() != "NoSchedule") taints.push_back(taint.value());
  }
  for (const auto& [key, applies] : ours) {
    if (applies) taints.push_back({{"key", key}, {"effect", "NoSchedule"}});
  }
  return taints;
}

void follow_taint(const Item& pod, JsonView taint, const World& world, Plan& plan) {
  const JsonView toleration = toleration_of(pod, taint);
  const auto seconds = toleration["tolerationSeconds"].integer();
  if (toleration && !seconds) return;
  const WallTime since = std::max(time_in(taint["timeAdded"]), time_in(pod.metadata()["creationTimestamp"]));
  // The stamps were rounded down to the second.
  if (const Duration left = seconds > 0 ? since + clamped_seconds(*seconds) + 1s - world.now.wall : 0s; left > 0s)
    return plan.look_again_in(left);
  const std::string why = "The node has the taint " + describe_taint(taint);
  // No node has been told of it yet. Were it deleted, its set would put another there at once, without end.
  if (!pod.status()["conditions"] && world.now.monotonic - pod.stored_at < 1s &&
      since == time_in(pod.metadata()["creationTimestamp"]))
    return plan.set_status(pod, {{"phase", "Failed"}, {"reason", "TaintToleration"}, {"message", why}});
  plan.disrupt(pod, "DeletionByTaintManager", why, world.now.wall);
  plan.note("TaintManagerEviction", why);
}

}  // namespace

Plan control_node(const Item& node, const World& world) {
  Plan plan;
  std::string_view readiness = node.condition("Ready")["status"].text();
  const Item* lease = world.cluster.find({"Lease", kLeaseNamespace, node.key.name});
  const Duration left = (lease != nullptr ? lease : &node)->stored_at + world.settings.node_grace - world.now.monotonic;
  if (left > 0s) {
    plan.look_again_in(left);
  } else if (std::exchange(readiness, "Unknown") != "Unknown") {
    const Condition silent{"Ready", "Unknown", "NodeStatusUnknown", "Its agent has stopped reporting."};
    plan.patch(node,
               {{"status", {{"conditions", with_condition(node.status()["conditions"], silent, world.now.wall)}}}});
    plan.warn("NodeNotReady", silent.message);
  }
  const json::array taints = taints_for(node, readiness);
  plan.patch(node, {{"spec", {{"taints", taints.empty() ? json::value{} : json::value(taints)}}}});
  return plan;
}

Plan control_bound_pod(const Item& pod, const World& world) {
  Plan plan;
  if (pod.is_mirror()) return plan;
  const Item* node = world.cluster.find_node(pod.node);
  if (node == nullptr) {
    const bool was_there = pod.status()["conditions"] || pod.is_deleting();
    const Duration left = was_there ? 0s : pod.stored_at + kMissingNodePatience - world.now.monotonic;
    left > 0s ? plan.look_again_in(left) : plan.remove(pod, 0);
    return plan;
  }
  if (!pod.is_active()) return plan;
  for (const JsonView taint : node->spec()["taints"].items()) {
    if (taint["effect"].text() == "NoExecute" && plan.steps.empty()) follow_taint(pod, taint, world, plan);
  }
  // One that names its node never meets the scheduler.
  if (auto volumes = plan_volumes(pod, *node, world.cluster); volumes && plan.steps.empty())
    plan.steps = std::move(volumes->steps);
  return plan;
}

}  // namespace podkeeper::coordinator
