// What the state of its node means for a pod.
#include <fmt/core.h>

#include "coordinator/kinds/controllers.h"
#include "coordinator/rules/affinity.h"
#include "coordinator/rules/host_paths.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/volumes.h"
#include "manifests/columns/columns.h"
#include "manifests/objects/failover.h"

namespace podkeeper::coordinator {
namespace {

// For a pod that names a node which is about to join.
constexpr Duration kMissingNodePatience = 40s;

// Until the pod may stay no longer; absent if it may for ever.
std::optional<Duration> time_left(const StoredObject& pod, JsonView taint, const StoredObject& node,
                                  const ClusterView& view) {
  const JsonView toleration = toleration_of(pod, taint);
  const auto seconds = toleration["tolerationSeconds"].integer();
  const bool is_about_silence = taint["key"].text() == kUnreachableTaint;
  // A StatefulSet's pod could not be replaced any sooner for it, and would be stopped for nothing if the node returned.
  if ((toleration && !seconds) || (is_about_silence && manifests::stateful_set_of(pod.document))) return std::nullopt;
  // Nor would anything replace a pod that has no controller.
  if (is_about_silence && !seconds && !pod.controller()) return std::nullopt;
  const Duration usual = is_about_silence ? view.settings.eviction_timeout : 0s;
  const Duration tolerated = seconds ? clamped_seconds(std::max<std::int64_t>(*seconds, 0)) : usual;
  const WallTime since = std::max(time_in(taint["timeAdded"]), time_in(pod.metadata()["creationTimestamp"]));
  // The stamps were rounded down to the second.
  const Duration left = tolerated > 0s ? since + tolerated + 1s - view.now.wall : 0s;
  // A coordinator that has just started has given the node no chance to be heard.
  return is_about_silence ? std::max(left, view.settings.node_grace + tolerated - silence_of(node, view)) : left;
}

void follow_taints(const StoredObject& pod, const StoredObject& node, const ClusterView& view, Plan& plan) {
  for (const JsonView taint : node.spec()["taints"].items()) {
    const auto left = taint["effect"].text() == "NoExecute" ? time_left(pod, taint, node, view) : std::nullopt;
    if (!left) continue;
    if (*left > 0s) {
      plan.look_again_in(*left);
      continue;
    }
    const std::string why = "The node has the taint " + describe_taint(taint);
    plan.disrupt(pod, "DeletionByTaintManager", why, view.now.wall);
    return plan.note("TaintManagerEviction", why);
  }
}

// Why the pod cannot be running on its silent node any more; or nothing.
std::string proof_of_death(const StoredObject& pod, const StoredObject& node, const ClusterView& view, Plan& plan) {
  const JsonView taint = out_of_service_taint(node, view.cluster);
  if (taint && (pod.is_deleting() || !toleration_of(pod, taint))) return "the node has been declared out of service";
  const auto lease = manifests::lease_of(pod.document);
  if (!lease) return "";
  const Duration left = silence_for_failover(*lease, view.settings) - silence_of(node, view);
  if (left <= 0s) return "its lease of " + format_duration(*lease) + " has run out";
  plan.look_again_in(left);
  return "";
}

// What the node last said of the pod, but for what is known of the node itself.
json::value status_on(const StoredObject& node, const StoredObject& pod, WallTime now) {
  json::object status = pod.status().value().as_object();
  if (pod.status()["conditions"]) status["conditions"] = conditions_on(node, pod.status()["conditions"], now);
  if (is_silent(node)) {
    status["reason"] = manifests::kNodeLostReason;
    status["message"] = "The node " + node.key.name + " has stopped reporting, so the pod may or may not be running.";
  } else if (pod.status()["reason"].text() == manifests::kNodeLostReason) {
    status.erase("reason");
    status.erase("message");
  }
  return status;
}

// Frees its name and its claims, with no word from its node.
Plan write_off(const StoredObject& pod, const std::string& why) {
  Plan plan;
  if (pod.is_written_off()) return plan;
  plan.remove(pod, 0);
  const std::string message = fmt::format("{} is taken off the node {}: {}", pod.key.name, pod.node, why);
  if (!pod.is_finished()) plan.tell_set(pod, {true, "FailedOver", message});
  return plan;
}

// A pod that names its node never meets the scheduler. If it could not stay there it fails, which its set backs off
// from; were it evicted, the set would put another there at once, without end.
Plan vet(const StoredObject& pod, const StoredObject& node, const ClusterView& view) {
  Plan plan;
  const auto refuse = [&](const char* reason, const std::string& why) {
    plan.set_status(pod, {{"phase", "Failed"}, {"reason", reason}, {"message", why}});
    return plan;
  };
  for (const JsonView taint : node.spec()["taints"].items()) {
    // That one is about to be taken off a node that has returned.
    if (node.is_ready() && taint["effect"].text() == "NoExecute" && !tolerates(pod, taint) &&
        taint["key"].text() != kUnreachableTaint)
      return refuse("TaintToleration", "The node has the taint " + describe_taint(taint));
  }
  for (const StoredObject* other : view.cluster.pods_nominated_to(node.key.name)) {
    if (other->priority() > pod.priority())
      return refuse("Preempting", "Room is being made for " + other->key.describe());
  }
  const auto volumes = node.is_ready() ? plan_volumes(pod, node, view.cluster) : Error{"is not Ready"};
  const Condition placed = volumes ? Condition{"PodScheduled", "True"}
                                   : Condition{"PodScheduled", "False", "Unschedulable",
                                               node.key.name + ": " + volumes.error().message + "."};
  plan = volumes.value_or({});
  plan.patch(pod, {{"status", {{"conditions", with_condition(pod.status()["conditions"], placed, view.now.wall)}}}});
  if (!volumes && placed.message != pod.condition(placed.type)["message"].text())
    plan.warn("FailedScheduling", placed.message);
  return plan;
}

}  // namespace

Plan control_bound_pod(const StoredObject& pod, const ClusterView& view) {
  Plan plan;
  const StoredObject* node = view.cluster.find_node(pod.node);
  if (node == nullptr) {
    const Duration left = pod.is_placed ? 0s : pod.stored_at + kMissingNodePatience - view.now.monotonic;
    if (left > 0s) plan.look_again_in(left);
    if (pod.is_mirror()) plan.erase(pod);
    return left > 0s || pod.is_mirror() ? plan : write_off(pod, "the node has been deleted");
  }
  if (!pod.is_placed) return pod.is_active() ? vet(pod, *node, view) : plan;
  // The node has told of its end, and may be gone before it can say that it has cleared up.
  if (pod.is_finished()) return pod.is_deleting() && !node->is_ready() ? write_off(pod, "") : plan;

  // The change brings on the next look.
  if (json::value status = status_on(*node, pod, view.now.wall); status != pod.status().value()) {
    plan.set_status(pod, std::move(status));
    if (is_silent(*node)) plan.warn("NodeNotReady", "Its node has stopped reporting, so its status may be out of date");
    return plan;
  }
  if (pod.is_mirror()) return plan;
  pin_where_it_is(pod, view.cluster, plan);
  if (!plan.steps.empty()) return plan;
  if (const std::string proof = is_silent(*node) ? proof_of_death(pod, *node, view, plan) : ""; !proof.empty())
    return write_off(pod, proof);
  if (pod.is_active()) follow_taints(pod, *node, view, plan);
  return plan;
}

}  // namespace podkeeper::coordinator
