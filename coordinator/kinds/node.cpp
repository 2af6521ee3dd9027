// A node's readiness, taints, range and encryption.
#include "coordinator/maintenance/claims.h"
#include "coordinator/model/kind_handler.h"
#include "coordinator/model/maintenance.h"
#include "coordinator/rules/encryption.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/node_ranges.h"

namespace podkeeper::coordinator {
namespace {

// If most nodes are silent, not counting those known to be off, the coordinator is likelier cut off than they are dead.
bool are_most_nodes_silent(const Cluster& cluster) {
  Nodes nodes = cluster.nodes();
  std::erase_if(nodes,
                [&](const Node* node) { return node->is_shutting_down() || out_of_service_taint(*node, cluster); });
  return 2 * std::ranges::count_if(nodes, &Node::is_silent) > std::ssize(nodes);
}

json::array taints_for(const Node& node, bool evicts, const ClusterView& view) {
  const Roll* roll = Roll::under_way(view.cluster);
  using KeyAndEffect = std::pair<std::string_view, std::string_view>;
  std::map<KeyAndEffect, bool> missing{
      {{"node.kubernetes.io/not-ready", "NoSchedule"}, !node.is_ready() && !node.is_silent()},
      {{kUnreachableTaint, "NoSchedule"}, node.is_silent()},
      {{kUnreachableTaint, "NoExecute"}, evicts},
      {{manifests::kCordonTaint, "NoSchedule"},
       node.is_cordoned() || (roll != nullptr && roll->cordons(node.key.name))}};
  json::array taints;
  for (const Taint& taint : node.taints) {
    const auto ours = missing.find({taint.key, taint.effect});
    if (ours == missing.end() || std::exchange(ours->second, false)) taints.push_back(taint.source.value());
  }
  for (const auto& [taint, is_missing] : missing) {
    if (!is_missing) continue;
    taints.push_back({{"key", taint.first}, {"effect", taint.second}});
    if (taint.second == "NoExecute") taints.back().as_object()["timeAdded"] = format_rfc3339(view.now.wall);
  }
  return taints;
}

Plan control_node(const StoredObject& object, const ClusterView& view) {
  const auto& node = as<Node>(object);
  Plan plan;
  const api::NetworkSettings& network = view.settings.network;
  if (const auto range = range_of(node, network) ? std::nullopt : free_range(1, view.cluster, network))
    plan.patch(node, {{"spec", spec_with_range(*range)}});
  if (!node.is_encryption_ready() && may_end_pending_encryption(view))
    plan.annotate(node, api::kEncryptionReadyAnnotation, "true");
  if (node.is_ready() && !node.is_newer_than_0_1() && view.cluster.uses_network() &&
      encryption_of(view) == api::Encryption::kWireGuard)
    plan.explain("NoTunnel", "Its release has no WireGuard, so its pods reach no other node's. Upgrade it.");
  const Duration left = view.settings.node_grace - silence_of(node, view);
  if (left > 0s) {
    plan.look_again_in(left);
  } else if (!node.is_silent()) {
    Condition silent{"Ready", "Unknown", "NodeStatusUnknown", "Its agent has stopped reporting."};
    if (node.is_shutting_down())
      silent = {"Ready", "Unknown", api::kShutdownReason, "It shut down, and has stopped reporting."};
    plan.set_condition(node, silent, view.now.wall);
    plan.warn("NodeNotReady", silent.message);
    return plan;
  }
  const bool is_paused = node.is_silent() && are_most_nodes_silent(view.cluster);
  if (is_paused)
    plan.explain("EvictionPaused",
                 "Most nodes are silent, so the fault may be the coordinator's, and no pod is evicted.");
  const json::array taints = taints_for(node, node.is_silent() && !is_paused, view);
  const json::value wanted = taints.empty() ? json::value{} : json::value(taints);
  if (wanted != node.spec()["taints"].value()) plan.patch(node, {{"spec", {{"taints", wanted}}}});
  return plan;
}

ApiResult<void> admit_node(const Admission& node) {
  if (node.old == nullptr) return forbidden(node.key, "a node is made by joining; see `podkeeper token`");
  node.keep_in_spec("podCIDR podCIDRs");
  // Whoever could set these could read the pods' traffic, or have the node rebooted.
  for (const std::string_view name :
       {api::kPublicKeyAnnotation, api::kEncryptionReadyAnnotation, api::kHealthAnnotation}) {
    if (JsonView{node.document}["metadata"]["annotations"][name]) annotations_in(node.document).erase(name);
    node.keep_annotation(name);
  }
  node.keep_annotation(api::kPortReportAnnotation);
  // `kubectl drain` begins with this write.
  if (JsonView{node.document}["spec"]["unschedulable"].is_true() && !as<Node>(*node.old).is_cordoned())
    std::ranges::move(only_copies_on(*node.old, node.view.cluster), std::back_inserter(node.warnings));
  if (!node.spec().contains("taints")) return {};
  for (json::value& written : array_at(node.spec(), "taints")) {
    if (const Taint taint{written}; taint.effect == "NoExecute" || taint.key == kOutOfServiceTaint)
      written.as_object().emplace("timeAdded", format_rfc3339(node.view.now.wall));
  }
  return {};
}

ApiResult<void> may_delete_node(const StoredObject& object, const Cluster& cluster) {
  const auto& node = as<Node>(object);
  if (node.is_ready())
    return forbidden(
        node.key,
        "it is Ready, and its pods may be running; drain it, and run `podkeeper shutdown start` on it or turn it off");
  // A pod that a shutdown has stopped is not finished if it is to start again at the next boot.
  const auto may_run = [](const Pod* pod) {
    return pod->is_placed && !pod->is_mirror() && !pod->is_finished() && !pod->was_stopped_by_shutdown();
  };
  if (node.readiness.status == "False" && std::ranges::any_of(cluster.pods_on(node.key.name), may_run))
    return forbidden(node.key, "it is still stopping its pods; try again when it has finished");
  return {};
}

void restore_node(json::value& node, std::int64_t revision) {
  // The machine may have been repaired since the backup, so its out-of-service taint proves nothing.
  if (JsonView{node}["spec"]["taints"]) {
    json::array& taints = array_at(object_at(node, "spec"), "taints");
    const auto is_proof = [](JsonView taint) { return Taint{taint}.key == kOutOfServiceTaint; };
    taints.erase(std::remove_if(taints.begin(), taints.end(), is_proof), taints.end());
  }
  annotations_in(node)[kRestoredAnnotation] = "true";
  annotations_in(node).erase(kMachineAnnotation);
  object_at(node, "metadata")["resourceVersion"] = std::to_string(revision);
}

// Whether a silent node's pods are evicted depends on how many others are silent. A deleted node frees a range. And
// any node may be the last that encryption waits for.
void wake_other_nodes(const Change& change, const ClusterView& view, Wakes& wakes) {
  const auto key_of = [](const StoredObjectPtr& node) { return node->annotation(api::kPublicKeyAnnotation).value(); };
  if (!is_node_change(change) && key_of(change.before) == key_of(change.after)) return;
  for (const Node* other : view.cluster.nodes()) {
    if (other->is_silent() || !other->is_encryption_ready() ||
        (!change.after && !range_of(*other, view.settings.network)))
      wakes.add(other);
  }
}

}  // namespace

extern constinit const KindHandler kNodeHandler{
    .kind = "Node",
    .make = make_as<Node>,
    .admit = admit_node,
    .fixed_fields = "spec.podCIDR spec.podCIDRs",
    .may_delete = may_delete_node,
    .deletion_warnings = only_copies_on,
    .never_collected = "deleting a node tells the cluster that its machine is off",
    .restore = restore_node,
    .control = control_node,
    .triggers = {{"Node", wake_other_nodes}, {Roll::kKind, wake_all<Node>}},
};

}  // namespace podkeeper::coordinator
