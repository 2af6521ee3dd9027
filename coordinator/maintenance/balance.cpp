#include "coordinator/maintenance/balance.h"

#include "coordinator/scheduler/placement.h"

namespace podkeeper::coordinator {
namespace {

class Spread {
 public:
  void add(const Pod& pod, const std::string& node, std::int64_t count) {
    pods_[node] += count;
    pods_of_set_[{pod.controller.uid, node}] += count;
  }

  // By how many pods the pod's node is ahead of the other: first among its own set, and then among all.
  std::pair<std::int64_t, std::int64_t> lead(const Pod& pod, const std::string& node) {
    return {pods_of_set_[{pod.controller.uid, pod.node}] - pods_of_set_[{pod.controller.uid, node}],
            pods_[pod.node] - pods_[node]};
  }

 private:
  std::map<std::string, std::int64_t> pods_;
  std::map<std::pair<std::string_view, std::string>, std::int64_t> pods_of_set_;
};

struct Candidate {
  const Pod* pod;
  api::PodFate fate;
};

// Otherwise the scheduler would only put the successor back.
bool is_as_welcome(const Pod& pod, const Node& node, const Cluster& cluster) {
  const Placement placement{pod, cluster};
  const auto wishes = [&](const Node& where) {
    const Placement::Cost cost = placement.cost(where);
    return std::pair{std::get<1>(cost), std::get<2>(cost)};
  };
  return wishes(node) <= wishes(*cluster.find_node(pod.node));
}

}  // namespace

std::vector<api::PodFate> plan_balance(const Nodes& rebooted, Means means, const Cluster& cluster) {
  Spread spread;
  std::vector<Candidate> movable;
  for (const Pod* pod : cluster.list<Pod>()) {
    if (!pod->is_placed || !pod->is_active() || cluster.find_node(pod->node) == nullptr) continue;
    spread.add(*pod, pod->node, 1);
    api::PodFate fate = way_out_for(*pod, means, cluster);
    if (fate.way != api::PodFate::Way::kInterrupted && pod->controller && pod->is_ready())
      movable.push_back({pod, std::move(fate)});
  }
  std::vector<api::PodFate> chosen;
  for (const Node* node : rebooted) {
    const std::string& name = node->key.name;
    for (std::vector<Candidate> open = movable; !open.empty();) {
      const auto best =
          std::ranges::max_element(open, {}, [&](const Candidate& each) { return spread.lead(*each.pod, name); });
      Candidate candidate = std::move(*best);
      open.erase(best);
      const Pod& pod = *candidate.pod;
      const auto [in_set, in_all] = spread.lead(pod, name);
      const bool helps =
          in_set >= 2 || (in_set == 1 && in_all >= 2 && candidate.fate.way == api::PodFate::Way::kReplaced);
      if (!helps || !can_take(*node, pod, candidate.fate.way, cluster) || !is_as_welcome(pod, *node, cluster)) continue;
      spread.add(pod, pod.node, -1);
      spread.add(pod, name, 1);
      candidate.fate.to = name;
      chosen.push_back(std::move(candidate.fate));
      std::erase_if(movable, [&](const Candidate& each) { return each.pod == &pod; });
    }
  }
  return chosen;
}

}  // namespace podkeeper::coordinator
