#pragma once

#include "coordinator/rules/affinity.h"

namespace podkeeper::coordinator {

// Which nodes can take one pod, and which is the best of them.
class Placement {
 public:
  using Absent = std::set<const Pod*>;
  // The lowest is best. What the manifest asks for comes first, then keeping replicas apart, then free room.
  using Cost = std::tuple<bool, std::int64_t, std::int64_t, std::int64_t, double>;

  Placement(const Pod& pod, const Cluster& cluster) : pod_{pod}, cluster_{cluster} {}

  // Each of these says why the pod cannot go to the node, or nothing. This one whatever its volumes and the other pods;
  std::string node_refusal(const Node& node) const;
  // this one whatever is preempted;
  std::string lasting_refusal(const Node& node) const;
  // and this one for want of room among the node's pods, even if the `absent` ones were gone.
  std::string crowding_refusal(const Node& node, const Absent& absent) const;

  Cost cost(const Node& node) const;
  // Null if none can take it.
  const Node* choose(const Nodes& nodes) const;
  // The fewest and least important pods that would have to go, if any would do. Those that a budget protects are
  // spared first.
  std::optional<Absent> victims_on(const Node& node) const;

 private:
  const Node* best_of(const Nodes& nodes) const;

  const Pod& pod_;
  const Cluster& cluster_;
  Neighbours neighbours_{pod_, cluster_};
  std::string set_{pod_.controller.uid};
  std::string_view nominated_ = pod_.nominated_node();
};

}  // namespace podkeeper::coordinator
