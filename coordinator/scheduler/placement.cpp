#include "coordinator/scheduler/placement.h"

#include "coordinator/rules/disruptions.h"
#include "coordinator/rules/volumes.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kSampleSize = 25;

}  // namespace

std::string Placement::node_refusal(const Node& node) const {
  if (std::string why = node_mismatch(pod_, node); !why.empty()) return why;
  const bool lacks_range = node.pod_range().empty() && manifests::has_own_address(pod_.document);
  return lacks_range ? "has no range for pods, since clusterCIDR is used up" : "";
}

std::string Placement::lasting_refusal(const Node& node) const {
  if (std::string why = node_refusal(node); !why.empty()) return why;
  const auto volumes = plan_volumes(pod_, node, cluster_);
  return volumes ? "" : volumes.error().message;
}

std::string Placement::crowding_refusal(const Node& node, const Absent& absent) const {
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

Placement::Cost Placement::cost(const Node& node) const {
  const NodeLoad& load = cluster_.load(node.key.name);
  const auto disliked =
      std::ranges::count_if(node.taints, [this](const Taint& taint) { return !toleration_of(pod_, taint); });
  const auto siblings = load.active_by_controller.find(set_);
  // A pod that requests nothing still uses something.
  const Resources used = load.requested + pod_.requests + Resources{load.pods * 10, load.pods << 24U};
  const Resources room = node.allocatable + Resources{1, 1};
  const double fullness = static_cast<double>(used.cpu) / room.cpu + static_cast<double>(used.memory) / room.memory;
  return {node.key.name != nominated_, disliked, -neighbours_.preference(node),
          siblings == load.active_by_controller.end() ? 0 : siblings->second, fullness};
}

// Ranking a node is cheap and checking it is not, so they are checked from the best down.
const Node* Placement::best_of(const Nodes& nodes) const {
  std::vector<std::pair<Cost, std::size_t>> ranked;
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
const Node* Placement::choose(const Nodes& nodes) const {
  if (nodes.size() <= 2 * kSampleSize || !nominated_.empty() || neighbours_.has_preferences()) return best_of(nodes);
  Nodes sample(kSampleSize);
  const std::size_t start = std::hash<std::string>{}(pod_.uid) % nodes.size();
  for (std::size_t index = 0; index < kSampleSize; ++index) sample[index] = nodes[(start + index) % nodes.size()];
  const Node* best = best_of(sample);
  const bool will_do =
      best != nullptr && best->taints.empty() && !cluster_.load(best->key.name).active_by_controller.contains(set_);
  return will_do ? best : best_of(nodes);
}

std::optional<Placement::Absent> Placement::victims_on(const Node& node) const {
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

}  // namespace podkeeper::coordinator
