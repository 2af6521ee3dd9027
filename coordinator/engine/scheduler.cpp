#include <fmt/core.h>

#include "coordinator/kinds/controllers.h"
#include "coordinator/rules/affinity.h"
#include "coordinator/rules/volumes.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kMostNodesNamed = 20;
constexpr std::size_t kSampleSize = 25;

using Absent = std::set<const StoredObject*>;

class Placement {
 public:
  Placement(const StoredObject& pod, const Cluster& cluster)
      : pod_{pod},
        cluster_{cluster},
        neighbours_{pod, cluster},
        set_{pod.controller()["uid"].text()},
        nominated_{pod.status()["nominatedNodeName"].text()} {}

  // What no preemption could mend; or nothing.
  std::string lasting_refusal(const StoredObject& node) const {
    if (std::string why = node_mismatch(pod_, node); !why.empty()) return why;
    if (!node.spec()["podCIDR"] && manifests::has_own_address(pod_.document))
      return "has no range for pods, since clusterCIDR is used up";
    const auto volumes = plan_volumes(pod_, node, cluster_);
    return volumes ? "" : volumes.error().message;
  }

  // Why the pods that are there leave no place for it, if the `absent` ones were gone; or nothing.
  std::string crowding_refusal(const StoredObject& node, const Absent& absent) const {
    NodeLoad load{cluster_.load(node.key.name).requested + pod_.requests, cluster_.load(node.key.name).pods + 1};
    StoredObjects listeners = pod_.ports.empty() ? StoredObjects{} : cluster_.pods_with_ports_on(node.key.name);
    // Room that is being made for another pod is not taken from it.
    for (const StoredObject* other : cluster_.pods_nominated_to(node.key.name)) {
      if (other == &pod_ || other->priority() < pod_.priority()) continue;
      load = {load.requested + other->requests, load.pods + 1};
      listeners.push_back(other);
    }
    for (const StoredObject* other : absent) load = {load.requested - other->requests, load.pods - 1};

    const Resources lack = load.requested - node.allocatable;
    if (load.pods > manifests::amount_of(node.status()["allocatable"]["pods"]).units()) return "has too many pods";
    if (pod_.requests.cpu > 0 && lack.cpu > 0) return "has insufficient cpu";
    if (pod_.requests.memory > 0 && lack.memory > 0) return "has insufficient memory";
    if (pod_.requests.disk > 0 && lack.disk > 0) return "has insufficient ephemeral-storage";
    for (const StoredObject* other : listeners) {
      const auto clash = std::ranges::find_first_of(pod_.ports, other->ports, &manifests::HostPort::clashes_with);
      if (clash != pod_.ports.end() && !absent.contains(other)) return "has no free port " + clash->name;
    }
    return neighbours_.mismatch(node, absent);
  }

  // The lowest is best. What the manifest asks for comes first, then keeping replicas apart, then free room.
  auto cost(const StoredObject& node) const {
    const NodeLoad& load = cluster_.load(node.key.name);
    const auto disliked = std::ranges::count_if((node.is_tainted ? node.spec()["taints"] : JsonView{}).items(),
                                                [this](JsonView taint) { return !toleration_of(pod_, taint); });
    const auto siblings = load.active_by_controller.find(set_);
    // A pod that requests nothing still uses something.
    const Resources used = load.requested + pod_.requests + Resources{load.pods * 10, load.pods << 24U};
    const Resources room = node.allocatable + Resources{1, 1};
    const double fullness = static_cast<double>(used.cpu) / room.cpu + static_cast<double>(used.memory) / room.memory;
    return std::tuple{node.key.name != nominated_, disliked, -neighbours_.preference(node),
                      siblings == load.active_by_controller.end() ? 0 : siblings->second, fullness};
  }

  // Ranking a node is cheap and checking it is not, so they are checked from the best down.
  const StoredObject* best_of(const StoredObjects& nodes) const {
    std::vector<std::pair<decltype(cost(pod_)), std::size_t>> ranked;
    ranked.reserve(nodes.size());
    for (const StoredObject* node : nodes) ranked.emplace_back(cost(*node), ranked.size());
    for (std::ranges::make_heap(ranked, std::greater{}); !ranked.empty(); ranked.pop_back()) {
      std::ranges::pop_heap(ranked, std::greater{});
      const StoredObject* node = nodes[ranked.back().second];
      if (lasting_refusal(*node).empty() && crowding_refusal(*node, {}).empty()) return node;
    }
    return nullptr;
  }

  // In a large cluster, a node of a sample will do if only free room could make another better. Otherwise the time to
  // fill a cluster would grow with the square of its size.
  const StoredObject* choose(const StoredObjects& nodes) const {
    if (nodes.size() <= 2 * kSampleSize || !nominated_.empty() || neighbours_.has_preferences()) return best_of(nodes);
    StoredObjects sample(kSampleSize);
    const std::size_t start = std::hash<std::string>{}(pod_.uid) % nodes.size();
    for (std::size_t index = 0; index < kSampleSize; ++index) sample[index] = nodes[(start + index) % nodes.size()];
    const StoredObject* best = best_of(sample);
    const bool will_do =
        best != nullptr && !best->is_tainted && !cluster_.load(best->key.name).active_by_controller.contains(set_);
    return will_do ? best : best_of(nodes);
  }

  // The fewest and least important pods that would have to go, if any would do.
  std::optional<Absent> victims_on(const StoredObject& node) const {
    StoredObjects lower = cluster_.pods_on(node.key.name);
    std::erase_if(lower, [this](const StoredObject* other) {
      return !other->is_placed || other->is_finished() || other->is_mirror() || other->priority() >= pod_.priority();
    });
    Absent absent{lower.begin(), lower.end()};
    if (lower.empty() || !crowding_refusal(node, absent).empty()) return std::nullopt;
    std::ranges::sort(lower, {}, [](const StoredObject* other) {
      return std::tuple{other->is_deleting(), -other->priority(), std::string_view{other->uid}};
    });
    for (const StoredObject* spared : lower) {
      absent.erase(spared);
      if (!crowding_refusal(node, absent).empty()) absent.insert(spared);
    }
    return absent;
  }

 private:
  const StoredObject& pod_;
  const Cluster& cluster_;
  Neighbours neighbours_;
  std::string set_;
  std::string_view nominated_;
};

// Pods that are going already cost nothing more.
auto harm_of(const Absent& victims) {
  std::int64_t highest = INT64_MIN;
  std::int64_t sum = 0;
  for (const StoredObject* victim : victims) {
    if (victim->is_deleting()) continue;
    highest = std::max(highest, victim->priority());
    sum += victim->priority() - INT32_MIN;
  }
  return std::tuple{highest, sum, victims.size()};
}

// Returns the name of the node where room is being made, if there is one.
std::string preempt(const StoredObject& pod, const Placement& placement, const StoredObjects& nodes, WallTime now,
                    Plan& plan) {
  std::vector<std::pair<const StoredObject*, Absent>> choices;
  for (const StoredObject* node : pod.spec()["preemptionPolicy"].text() == "Never" ? StoredObjects{} : nodes) {
    if (auto victims = placement.victims_on(*node)) choices.emplace_back(node, std::move(*victims));
  }
  if (choices.empty()) return "";
  const auto& [node, chosen] =
      *std::ranges::min_element(choices, {}, [](const auto& choice) { return harm_of(choice.second); });
  StoredObjects victims{chosen.begin(), chosen.end()};
  std::ranges::sort(victims, {}, &StoredObject::uid);
  for (const StoredObject* victim : victims) {
    if (victim->is_deleting()) continue;
    plan.disrupt(*victim, "PreemptionByScheduler", "Preempted by " + pod.key.describe(), now);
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

json::value status_with(const StoredObject& pod, const Condition& scheduled, const std::string& nominated,
                        WallTime now) {
  json::object status = pod.status().value().as_object();
  status["conditions"] = with_condition(pod.status()["conditions"], scheduled, now);
  status.erase("nominatedNodeName");
  if (!nominated.empty()) status["nominatedNodeName"] = nominated;
  return status;
}

}  // namespace

Plan schedule(const StoredObject& pod, const ClusterView& view) {
  Plan plan;
  const WallTime now = view.now.wall;
  if (pod.spec()["schedulingGates"]) {
    plan.set_status(
        pod, status_with(pod, {"PodScheduled", "False", "SchedulingGated", "It has scheduling gates."}, "", now));
    return plan;
  }
  const Placement placement{pod, view.cluster};
  const StoredObjects nodes = view.cluster.nodes();
  if (const StoredObject* best = placement.choose(nodes)) {
    const StoredObject& node = *best;
    plan = std::move(*plan_volumes(pod, node, view.cluster));
    json::value status = status_with(pod, {"PodScheduled", "True"}, "", now);
    status.as_object()["nominatedNodeName"] = nullptr;
    plan.patch(pod, {{"spec", {{"nodeName", node.key.name}}}, {"status", std::move(status)}});
    plan.note("Scheduled", fmt::format("Successfully assigned {}/{} to {}", pod.key.ns, pod.key.name, node.key.name));
    plan.tell_set(pod, {false, "Placed", pod.key.name + " goes to the node " + node.key.name});
    return plan;
  }
  std::map<std::string, std::vector<std::string>> refused;
  StoredObjects crowded;
  for (const StoredObject* node : nodes) {
    const std::string why = placement.lasting_refusal(*node);
    if (why.empty()) crowded.push_back(node);
    refused[why.empty() ? placement.crowding_refusal(*node, {}) : why].push_back(node->key.name);
  }
  const std::string nominated = preempt(pod, placement, crowded, now, plan);
  const std::string message = explain(refused, nodes.size());
  plan.set_status(pod, status_with(pod, {"PodScheduled", "False", "Unschedulable", message}, nominated, now));
  if (message != pod.condition("PodScheduled")["message"].text()) plan.warn("FailedScheduling", message);
  return plan;
}

}  // namespace podkeeper::coordinator
