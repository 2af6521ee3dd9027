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
  plan.disrupt(pod, "DeletionByTaintManager", why, world.now.wall);
  plan.note("TaintManagerEviction", why);
}

// A pod that names its node never meets the scheduler. If it could not stay there it fails, which its set backs off
// from; were it evicted, the set would put another there at once, without end.
Plan vet(const Item& pod, const Item& node, const World& world) {
  Plan plan;
  const auto refuse = [&](const char* reason, const std::string& why) {
    plan.set_status(pod, {{"phase", "Failed"}, {"reason", reason}, {"message", why}});
    return plan;
  };
  for (const JsonView taint : node.spec()["taints"].items()) {
    if (taint["effect"].text() == "NoExecute" && !tolerates(pod, taint))
      return refuse("TaintToleration", "The node has the taint " + describe_taint(taint));
  }
  for (const Item* other : world.cluster.pods_nominated_to(node.key.name)) {
    if (other->priority() > pod.priority())
      return refuse("Preempting", "Room is being made for " + other->key.describe());
  }
  const auto volumes = plan_volumes(pod, node, world.cluster);
  const Condition placed = volumes ? Condition{"PodScheduled", "True"}
                                   : Condition{"PodScheduled", "False", "Unschedulable",
                                               node.key.name + ": " + volumes.error().message + "."};
  plan = volumes.value_or({});
  plan.patch(pod, {{"status", {{"conditions", with_condition(pod.status()["conditions"], placed, world.now.wall)}}}});
  if (!volumes && placed.message != pod.condition(placed.type)["message"].text())
    plan.warn("FailedScheduling", placed.message);
  return plan;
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
    const Duration left = pod.is_placed ? 0s : pod.stored_at + kMissingNodePatience - world.now.monotonic;
    left > 0s ? plan.look_again_in(left) : plan.remove(pod, 0);
    return plan;
  }
  if (!pod.is_active()) return plan;
  if (!pod.is_placed) return vet(pod, *node, world);
  for (const JsonView taint : node->spec()["taints"].items()) {
    if (taint["effect"].text() == "NoExecute" && plan.steps.empty()) follow_taint(pod, taint, world, plan);
  }
  return plan;
}

}  // namespace podkeeper::coordinator
