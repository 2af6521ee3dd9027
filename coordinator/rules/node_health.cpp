#include "coordinator/rules/node_health.h"

#include "api/node/node_protocol.h"
#include "coordinator/engine/admission.h"
#include "coordinator/rules/pod_sets.h"
#include "manifests/objects/failover.h"

namespace podkeeper::coordinator {
namespace {

constexpr const char* kNodeNotReady = "NodeNotReady";

const StoredObject& last_word_of(const StoredObject& node, const Cluster& cluster) {
  const StoredObject* lease = cluster.find({"Lease", kLeaseNamespace, node.key.name});
  return lease != nullptr ? *lease : node;
}

bool is_about_to_start(const StoredObject& pod, const Cluster& cluster) {
  if (!pod.is_active() || pod.status()["startTime"]) return false;
  const std::string_view hold = pod.status()["reason"].text();
  return !pod.condition("PodScheduled") ||
         (is_on_ready_node(pod, cluster) && (hold.empty() || hold == api::kUnconfirmedReason));
}

// Unless a lower ordinal is in the way that cannot become available.
bool will_be_replaced(const StoredObject& pod, const Cluster& cluster) {
  const JsonView set = manifests::stateful_set_of(pod.document);
  if (!set || !pod.is_finished() || pod.is_deleting() || !manifests::is_movable(pod.document)) return false;
  const auto ordinal = [&](const StoredObject& each) { return ordinal_of(each, set["name"].text()); };
  return std::ranges::all_of(cluster.dependents(set["uid"].text(), "Pod"), [&](const StoredObject* other) {
    return ordinal(*other) >= ordinal(pod) || is_on_ready_node(*other, cluster);
  });
}

}  // namespace

bool is_silent(const StoredObject& node) { return node.condition("Ready")["status"].text() == "Unknown"; }

bool is_shutting_down(const StoredObject& node) {
  return node.condition("Ready")["reason"].text() == api::kShutdownReason;
}

Duration silence_of(const StoredObject& node, const ClusterView& view) {
  return view.now.monotonic - last_word_of(node, view.cluster).stored_at;
}

JsonView out_of_service_taint(const StoredObject& node, const Cluster& cluster) {
  for (const JsonView taint : node.spec()["taints"].items()) {
    // Its stamp was rounded down to the second.
    if (taint["key"].text() == kOutOfServiceTaint && taint["effect"].text() != "PreferNoSchedule" &&
        time_in(taint["timeAdded"]) + 1s > time_in(last_word_of(node, cluster).spec()["renewTime"]))
      return taint;
  }
  return {};
}

const StoredObject* awaited_since_restore(const Cluster& cluster) {
  for (const StoredObject* node : cluster.nodes()) {
    if (node->annotation(kRestoredAnnotation) && !(is_silent(*node) && out_of_service_taint(*node, cluster)))
      return node;
  }
  return nullptr;
}

// The margin is for a node's clock that runs slow, and for a large process to die.
Duration silence_for_failover(Duration lease, const Settings& settings) {
  return std::max(lease + lease / 50 + 1s, settings.node_grace);
}

bool is_leaving(const StoredObject& pod, const Cluster& cluster) {
  const StoredObject* node = pod.is_placed ? cluster.find_node(pod.node) : nullptr;
  return node != nullptr && is_shutting_down(*node);
}

bool serves_while_leaving(const StoredObject& pod, const Cluster& cluster) {
  return is_leaving(pod, cluster) && !is_silent(*cluster.find_node(pod.node)) &&
         pod.condition("Ready")["reason"].text() == kNodeNotReady;
}

bool is_on_ready_node(const StoredObject& pod, const Cluster& cluster) {
  const StoredObject* node = cluster.find_node(pod.node);
  return pod.is_placed && node != nullptr && node->is_ready();
}

json::value conditions_on(const StoredObject& node, JsonView conditions, WallTime now) {
  const JsonView ready = conditions.item_with("type", "Ready");
  if (node.is_ready() && ready["reason"].text() == kNodeNotReady)
    return with_condition(conditions, {"Ready", "True"}, now);
  if (!node.is_ready() && ready["status"].text() == "True")
    return with_condition(conditions, {"Ready", "False", kNodeNotReady, "Its node is not Ready."}, now);
  return conditions.value();
}

bool is_handing_over(const StoredObject& node, const Cluster& cluster) {
  const WallTime since = time_in(node.condition("Ready")["lastTransitionTime"]);
  return std::ranges::any_of(cluster.list("Pod"), [&](const StoredObject* pod) {
    if (pod->is_placed && pod->node == node.key.name) return will_be_replaced(*pod, cluster);
    return is_about_to_start(*pod, cluster) && time_in(pod->metadata()["creationTimestamp"]) >= since;
  });
}

}  // namespace podkeeper::coordinator
