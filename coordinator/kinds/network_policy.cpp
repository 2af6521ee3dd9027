// The nodes enforce a policy. Its controller only says where they cannot.
#include "coordinator/model/network_policy.h"

#include <fmt/core.h>

#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {
namespace {

// Why no policy holds for the pod. Empty if one would.
std::string obstacle_to_policies(const Pod& pod, const Cluster& cluster) {
  if (!pod.is_placed || pod.is_finished()) return "";
  if (!manifests::has_own_address(pod.document))
    return "pods on the host's network count as their node. Give them the annotation podkeeper/network: pod, and no "
           "hostNetwork";
  const Node* node = cluster.find_node(pod.node);
  const bool is_too_old = node != nullptr && node->readiness && !node->is_newer_than_0_1();
  return is_too_old ? "the release on the node " + pod.node + " has no network policies. Upgrade it" : "";
}

Plan control_network_policy(const StoredObject& object, const ClusterView& view) {
  const auto& policy = as<NetworkPolicy>(object);
  std::map<std::string, Pods> by_obstacle;
  for (const Pod* pod : view.cluster.list<Pod>(policy.key.ns)) {
    if (policy.selects(*pod)) by_obstacle[obstacle_to_policies(*pod, view.cluster)].push_back(pod);
  }
  by_obstacle.erase("");
  Plan plan;
  for (const auto& [obstacle, pods] : by_obstacle) {
    const std::string others = pods.size() > 1 ? " and " + counted(pods.size() - 1, "other") : "";
    plan.explain("NotEnforced",
                 fmt::format("It does not hold for the pod {}{}: {}.", pods.front()->key.name, others, obstacle));
  }
  return plan;
}

void wake_unenforced_policies(const Change& change, const ClusterView& view, Wakes& wakes) {
  if (!change.after) return;
  const auto& pod = as<Pod>(*change.after);
  const auto policies = view.cluster.list<NetworkPolicy>(pod.key.ns);
  if (policies.empty() || !change.is_essential() || obstacle_to_policies(pod, view.cluster).empty()) return;
  for (const NetworkPolicy* policy : policies) {
    if (policy->selects(pod)) wakes.add(policy);
  }
}

void wake_policies_for_old_node(const Change& change, const ClusterView& view, Wakes& wakes) {
  if (change.after && !as<Node>(*change.after).is_newer_than_0_1()) wakes.add(view.cluster.list<NetworkPolicy>());
}

}  // namespace

extern constinit const KindHandler kNetworkPolicyHandler{
    .kind = "NetworkPolicy",
    .make = make_as<NetworkPolicy>,
    .control = control_network_policy,
    .triggers = {{"Pod", wake_unenforced_policies}, {"Node", wake_policies_for_old_node}},
};

}  // namespace podkeeper::coordinator
