#include "coordinator/scheduler/scheduler.h"

#include <fmt/core.h>

#include "coordinator/rules/disruptions.h"
#include "coordinator/rules/volumes.h"
#include "coordinator/scheduler/placement.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kMostNodesNamed = 20;

using Absent = Placement::Absent;

// How many victims break a budget; their highest priority, and the sum of all; and how many there are.
using Harm = std::tuple<std::size_t, std::int64_t, std::int64_t, std::size_t>;

// The cost of preempting these pods. Those that are being deleted already cost nothing.
Harm harm_of(const Absent& victims, const Cluster& cluster) {
  std::int64_t highest = INT64_MIN;
  std::int64_t sum = 0;
  for (const Pod* victim : victims) {
    if (victim->is_deleting()) continue;
    highest = std::max(highest, victim->priority());
    sum += victim->priority() - INT32_MIN;
  }
  return {beyond_budgets({victims.begin(), victims.end()}, cluster).size(), highest, sum, victims.size()};
}

// Returns the name of the node where room is being made, if there is one.
std::string preempt(const Pod& pod, const Placement& placement, const Nodes& nodes, const ClusterView& view,
                    Plan& plan) {
  const Node* node = nullptr;
  Absent chosen;
  Harm least;
  for (const Node* candidate : pod.may_preempt() ? nodes : Nodes{}) {
    auto victims = placement.victims_on(*candidate);
    if (!victims) continue;
    if (const Harm harm = harm_of(*victims, view.cluster); node == nullptr || harm < least)
      std::tie(node, chosen, least) = std::tuple{candidate, std::move(*victims), harm};
  }
  if (node == nullptr) return "";
  Pods victims{chosen.begin(), chosen.end()};
  std::ranges::sort(victims, {}, &StoredObject::uid);
  for (const Pod* victim : victims) {
    if (victim->is_deleting()) continue;
    plan.disrupt(*victim, "PreemptionByScheduler", "Preempted by " + pod.key.describe(), view.now.wall);
    plan.note("Preempting", "Preempted " + victim->key.describe() + " on the node " + node->key.name);
  }
  return node->key.name;
}

std::string explain(const std::map<std::string, std::vector<std::string>>& refused, std::size_t total) {
  std::vector<std::string> parts;
  for (auto [why, names] : refused) {
    if (const std::size_t count = names.size(); count > kMostNodesNamed) {
      names.resize(kMostNodesNamed);
      names.push_back(fmt::format("and {} more", count - kMostNodesNamed));
    }
    parts.push_back(join(names, ", ") + ": " + why);
  }
  return total == 0 ? "No node has joined." : fmt::format("0/{} nodes are available. {}.", total, join(parts, "; "));
}

json::value status_with(const Pod& pod, const Condition& scheduled, WallTime now, const std::string& nominated = "") {
  json::object status = pod.status().value().as_object();
  status["conditions"] = with_condition(pod.conditions(), scheduled, now);
  status.erase("nominatedNodeName");
  if (!nominated.empty()) status["nominatedNodeName"] = nominated;
  return status;
}

}  // namespace

Plan schedule(const Pod& pod, const ClusterView& view) {
  Plan plan;
  const WallTime now = view.now.wall;
  if (pod.scheduling_gates()) {
    plan.set_status(pod,
                    status_with(pod, {"PodScheduled", "False", "SchedulingGated", "It has scheduling gates."}, now));
    return plan;
  }
  const Placement placement{pod, view.cluster};
  const Nodes nodes = view.cluster.nodes();
  if (const Node* best = placement.choose(nodes)) {
    const Node& node = *best;
    plan = std::move(*plan_volumes(pod, node, view.cluster));
    json::value status = status_with(pod, {"PodScheduled", "True"}, now);
    status.as_object()["nominatedNodeName"] = nullptr;
    plan.patch(pod, {{"spec", {{"nodeName", node.key.name}}}, {"status", std::move(status)}});
    plan.note("Scheduled", fmt::format("Successfully assigned {}/{} to {}", pod.key.ns, pod.key.name, node.key.name));
    plan.note_on_set(pod, {false, "Placed", pod.key.name + " goes to the node " + node.key.name});
    return plan;
  }
  std::map<std::string, std::vector<std::string>> refused;
  Nodes crowded;
  for (const Node* node : nodes) {
    const std::string why = placement.lasting_refusal(*node);
    if (why.empty()) crowded.push_back(node);
    refused[why.empty() ? placement.crowding_refusal(*node, {}) : why].push_back(node->key.name);
  }
  const std::string nominated = preempt(pod, placement, crowded, view, plan);
  const std::string message = explain(refused, nodes.size());
  plan.set_status(pod, status_with(pod, {"PodScheduled", "False", "Unschedulable", message}, now, nominated));
  if (message != pod.condition("PodScheduled").message) plan.warn("FailedScheduling", message);
  return plan;
}

}  // namespace podkeeper::coordinator
