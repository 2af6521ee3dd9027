// A node's readiness, taints and range.
#include "api/node/node_protocol.h"
#include "coordinator/kinds/controllers.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/service_addresses.h"

namespace podkeeper::coordinator {
namespace {

// It is then likelier that the coordinator is cut off than that they are dead. Those known to be off do not count.
bool are_most_nodes_silent(const Cluster& cluster) {
  StoredObjects nodes = cluster.nodes();
  std::erase_if(
      nodes, [&](const StoredObject* node) { return is_shutting_down(*node) || out_of_service_taint(*node, cluster); });
  return 2 * std::ranges::count_if(nodes, [](const StoredObject* node) { return is_silent(*node); }) >
         std::ssize(nodes);
}

json::array taints_for(const StoredObject& node, bool evicts, WallTime now) {
  using Taint = std::pair<std::string_view, std::string_view>;
  std::map<Taint, bool> missing{
      {{"node.kubernetes.io/not-ready", "NoSchedule"}, !node.is_ready() && !is_silent(node)},
      {{kUnreachableTaint, "NoSchedule"}, is_silent(node)},
      {{kUnreachableTaint, "NoExecute"}, evicts},
      {{"node.kubernetes.io/unschedulable", "NoSchedule"}, node.spec()["unschedulable"].is_true()}};
  json::array taints;
  for (const JsonView taint : node.spec()["taints"].items()) {
    const auto ours = missing.find({taint["key"].text(), taint["effect"].text()});
    if (ours == missing.end() || std::exchange(ours->second, false)) taints.push_back(taint.value());
  }
  for (const auto& [taint, is_missing] : missing) {
    if (!is_missing) continue;
    taints.push_back({{"key", taint.first}, {"effect", taint.second}});
    if (taint.second == "NoExecute") taints.back().as_object()["timeAdded"] = format_rfc3339(now);
  }
  return taints;
}

}  // namespace

Plan control_node(const StoredObject& node, const ClusterView& view) {
  Plan plan;
  const api::NetworkSettings& network = view.settings.network;
  if (const auto range = range_of(node, network) ? std::nullopt : free_range(1, view.cluster, network))
    plan.patch(node, {{"spec", spec_with_range(*range)}});
  const Duration left = view.settings.node_grace - silence_of(node, view);
  if (left > 0s) {
    plan.look_again_in(left);
  } else if (!is_silent(node)) {
    Condition silent{"Ready", "Unknown", "NodeStatusUnknown", "Its agent has stopped reporting."};
    if (is_shutting_down(node))
      silent = {"Ready", "Unknown", api::kShutdownReason, "It shut down, and has stopped reporting."};
    plan.patch(node,
               {{"status", {{"conditions", with_condition(node.status()["conditions"], silent, view.now.wall)}}}});
    plan.warn("NodeNotReady", silent.message);
    return plan;
  }
  const bool is_paused = is_silent(node) && are_most_nodes_silent(view.cluster);
  if (is_paused)
    plan.explain("EvictionPaused",
                 "Most nodes are silent, so the fault may be the coordinator's, and no pod is evicted.");
  const json::array taints = taints_for(node, is_silent(node) && !is_paused, view.now.wall);
  const json::value wanted = taints.empty() ? json::value{} : json::value(taints);
  if (wanted != node.spec()["taints"].value()) plan.patch(node, {{"spec", {{"taints", wanted}}}});
  return plan;
}

}  // namespace podkeeper::coordinator
