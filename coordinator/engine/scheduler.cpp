#include "coordinator/engine/scheduler.h"

#include <fmt/core.h>

#include "coordinator/rules/affinity.h"
#include "coordinator/rules/disruptions.h"
#include "coordinator/rules/volumes.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kMostNodesNamed = 20;
constexpr std::size_t kSampleSize = 25;

using Absent = std::set<const Pod*>;

class Placement {
 public:
  Placement(const Pod& pod, const Cluster& cluster) : pod_{pod}, cluster_{cluster} {}

  // Why the pod cannot go to the node, whatever is preempted; or nothing.
  std::string lasting_refusal(const Node& node) const {
    if (std::string why = node_mismatch(pod_, node); !why.empty()) return why;
    if (node.pod_range().empty() && manifests::has_own_address(pod_.document))
      return "has no range for pods, since clusterCIDR is used up";
    const auto volumes = plan_volumes(pod_, node, cluster_);
    return volumes ? "" : volumes.error().message;
  }

  // Why the pods on the node leave no room for this one, even if the `absent` ones were gone; or nothing.
  std::string crowding_refusal(const Node& node, const Absent& absent) const {
    NodeLoad load{cluster_.load(node.key.name).requested + pod_.requests, cluster_.load(node.key.name).pods + 1};
    Pods listeners = pod_.ports.empty() ? Pods{} : cluster_.pods_with_ports_on(node.key.name);
    // Room that is being made for another pod is not taken from it.
    for (const Pod* other : cluster_.pods_nominated_to(node.key.name)) {
      if (other == &pod_ || other->priority() < pod_.priority()) continue;
      load = {load.requested + other->requests, load.pods + 1};
      listeners.push_back(other);
    }
    for (const Pod* other : absent) load = {load.requested - other->requests, load.pods - 1};

    const Resources lack = load.requested - node.allocatable;
    if (load.pods > node.most_pods) return "has too many pods";
    if (pod_.requests.cpu > 0 && lack.cpu > 0) return "has insufficient cpu";
    if (pod_.requests.memory > 0 && lack.memory > 0) return "has insufficient memory";
    if (pod_.requests.disk > 0 && lack.disk > 0) return "has insufficient ephemeral-storage";
    for (const Pod* other : listeners) {
      const auto clash = std::ranges::find_first_of(pod_.ports, other->ports, &manifests::HostPort::clashes_with);
      if (clash != pod_.ports.end() && !absent.contains(other)) return "has no free port " + clash->name;
    }
    return neighbours_.mismatch(node, absent);
  }

  // The lowest is best. What the manifest asks for comes first, then keeping replicas apart, then free room.
  auto cost(const Node& node) const {
    const NodeLoad& load = cluster_.load(node.key.name);
    const auto disliked =
        std::ranges::count_if(node.taints, [this](const Taint& taint) { return !toleration_of(pod_, taint); });
    const auto siblings = load.active_by_controller.find(set_);
    // A pod that requests nothing still uses something.
    const Resources used = load.requested + pod_.requests + Resources{load.pods * 10, load.pods << 24U};
    const Resources room = node.allocatable + Resources{1, 1};
    const double fullness = static_cast<double>(used.cpu) / room.cpu + static_cast<double>(used.memory) / room.memory;
    return std::tuple{node.key.name != nominated_, disliked, -neighbours_.preference(node),
                      siblings == load.active_by_controller.end() ? 0 : siblings->second, fullness};
  }

  // Ranking a node is cheap and checking it is not, so they are checked from the best down.
  const Node* best_of(const Nodes& nodes) const {
    std::vector<std::pair<decltype(cost(*nodes.front())), std::size_t>> ranked;
    ranked.reserve(nodes.size());
    for (const Node* node : nodes) ranked.emplace_back(cost(*node), ranked.size());
    for (std::ranges::make_heap(ranked, std::greater{}); !ranked.empty(); ranked.pop_back()) {
      std::ranges::pop_heap(ranked, std::greater{});
      const Node* node = nodes[ranked.back().second];
      if (lasting_refusal(*node).empty() && crowding_refusal(*node, {}).empty()) return node;
    }
    return nullptr;
  }

  // In a large cluster, a node of a sample will do if only free room could make another better. Otherwise the time to
  // fill a cluster would grow with the square of its size.
  const Node* choose(const Nodes& nodes) const {
    if (nodes.size() <= 2 * kSampleSize || !nominated_.empty() || neighbours_.has_preferences()) return best_of(nodes);
    Nodes sample(kSampleSize);
    const std::size_t start = std::hash<std::string>{}(pod_.uid) % nodes.size();
    for (std::size_t index = 0; index < kSampleSize; ++index) sample[index] = nodes[(start + index) % nodes.size()];
    const Node* best = best_of(sample);
    const bool will_do =
        best != nullptr && best->taints.empty() && !cluster_.load(best->key.name).active_by_controller.contains(set_);
    return will_do ? best : best_of(nodes);
  }

  // The fewest and least important pods that would have to go, if any would do. Those that a budget protects are
  // spared first.
  std::optional<Absent> victims_on(const Node& node) const {
    Pods lower = cluster_.pods_on(node.key.name);
    std::erase_if(lower, [this](const Pod* other) {
      return !other->is_placed || other->is_finished() || other->is_mirror() || other->priority() >= pod_.priority();
    });
    Absent absent{lower.begin(), lower.end()};
    if (lower.empty() || !crowding_refusal(node, absent).empty()) return std::nullopt;
    std::ranges::sort(lower, {}, [](const Pod* other) {
      return std::tuple{other->is_deleting(), -other->priority(), std::string_view{other->uid}};
    });
    const Absent protected_pods = beyond_budgets({lower.rbegin(), lower.rend()}, cluster_);
    std::ranges::stable_partition(lower, [&](const Pod* other) { return protected_pods.contains(other); });
    for (const Pod* spared : lower) {
      absent.erase(spared);
      if (!crowding_refusal(node, absent).empty()) absent.insert(spared);
    }
    return absent;
  }

 private:
  const Pod& pod_;
  const Cluster& cluster_;
  Neighbours neighbours_{pod_, cluster_};
  std::string set_{pod_.controller.uid};
  std::string_view nominated_ = pod_.nominated_node();
};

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
