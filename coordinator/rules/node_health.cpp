#include "coordinator/rules/node_health.h"

#include "manifests/objects/failover.h"

namespace podkeeper::coordinator {
namespace {

constexpr const char* kNodeNotReady = "NodeNotReady";

bool is_about_to_start(const Pod& pod, const Cluster& cluster) {
  if (!pod.is_active() || pod.has_started()) return false;
  const bool is_accepted = pod.reason().empty() || pod.reason() == api::kUnconfirmedReason;
  return !pod.condition("PodScheduled") || (is_on_ready_node(pod, cluster) && is_accepted);
}

// A StatefulSet replaces a movable pod, unless it is held up by a lower ordinal that cannot become available.
bool will_be_replaced(const Pod& pod, const Cluster& cluster) {
  const OwnerReference set = pod.stateful_set();
  if (!set || !pod.is_finished() || pod.is_deleting() || !manifests::is_movable(pod.document)) return false;
  return std::ranges::all_of(cluster.dependents<Pod>(set.uid), [&](const Pod* other) {
    return other->ordinal_in(set.name) >= pod.ordinal_in(set.name) || is_on_ready_node(*other, cluster);
  });
}

}  // namespace

Duration silence_of(const Node& node, const ClusterView& view) {
  const auto* lease = view.cluster.find<Lease>(kLeaseNamespace, node.key.name);
  return view.now.monotonic - (lease != nullptr ? lease->stored_at : node.stored_at);
}

std::optional<Taint> out_of_service_taint(const Node& node, const Cluster& cluster) {
  const auto* lease = cluster.find<Lease>(kLeaseNamespace, node.key.name);
  for (const Taint& taint : node.taints) {
    // Its stamp was rounded down to the second.
    if (taint.key == kOutOfServiceTaint && taint.effect != "PreferNoSchedule" &&
        taint.added() + 1s > (lease != nullptr ? lease->renewed() : WallTime{}))
      return taint;
  }
  return std::nullopt;
}

const Node* awaited_since_restore(const Cluster& cluster) {
  for (const Node* node : cluster.nodes()) {
    if (node->annotation(kRestoredAnnotation) && !(node->is_silent() && out_of_service_taint(*node, cluster)))
      return node;
  }
  return nullptr;
}

// The margin is for a node's clock that runs slow, and for a large process to die.
Duration silence_for_failover(Duration lease, const Settings& settings) {
  return std::max(lease + lease / 50 + 1s, settings.node_grace);
}

bool is_node_change(const Change& change) {
  return change.is_essential() || as<Node>(*change.before).readiness.status != as<Node>(*change.after).readiness.status;
}

bool is_leaving(const Pod& pod, const Cluster& cluster) {
  const Node* node = pod.is_placed ? cluster.find_node(pod.node) : nullptr;
  return node != nullptr && node->is_shutting_down();
}

bool serves_while_leaving(const Pod& pod, const Cluster& cluster) {
  return is_leaving(pod, cluster) && !cluster.find_node(pod.node)->is_silent() &&
         pod.condition("Ready").reason == kNodeNotReady;
}

bool is_on_ready_node(const Pod& pod, const Cluster& cluster) {
  const Node* node = cluster.find_node(pod.node);
  return pod.is_placed && node != nullptr && node->is_ready();
}

json::value conditions_on(const Node& node, JsonView conditions, WallTime now) {
  const auto ready = ConditionView::in(conditions, "Ready");
  if (node.is_ready() && ready.reason == kNodeNotReady) return with_condition(conditions, {"Ready", "True"}, now);
  if (!node.is_ready() && ready.is_true())
    return with_condition(conditions, {"Ready", "False", kNodeNotReady, "Its node is not Ready."}, now);
  return conditions.value();
}

bool is_handing_over(const Node& node, const Cluster& cluster) {
  const WallTime since = node.readiness.since();
  return std::ranges::any_of(cluster.list<Pod>(), [&](const Pod* pod) {
    if (pod->is_placed && pod->node == node.key.name) return will_be_replaced(*pod, cluster);
    return is_about_to_start(*pod, cluster) && pod->created() >= since;
  });
}

}  // namespace podkeeper::coordinator
