// Which nodes a pod's manifest allows and prefers: by their labels and taints, and by the pods that they have.
#pragma once

#include "coordinator/model/cluster.h"

namespace podkeeper::coordinator {

bool selects_node(const NodeSelector& selector, const Node& node);
// The toleration that covers the taint for longest, if any does.
std::optional<Toleration> toleration_of(const Pod& pod, const Taint& taint);
// Whether the pod tolerates it for any time at all.
bool tolerates(const Pod& pod, const Taint& taint);

// Why the pod cannot go to the node, whatever other pods are there; or nothing.
std::string node_mismatch(const Pod& pod, const Node& node);
// Two of its parts.
std::string label_mismatch(const Pod& pod, const Node& node);
std::string taint_mismatch(const Pod& pod, const Node& node);

// The pod's rules about other pods, with the pods that each concerns looked up once.
class Neighbours {
 public:
  Neighbours(const Pod& pod, const Cluster& cluster);

  // Why the pod could not go to the node, even if the `absent` pods were gone; or nothing.
  std::string mismatch(const Node& node, const std::set<const Pod*>& absent) const;
  // The sum of the weights of the preferences that the node meets, the pod's node affinity included.
  std::int64_t preference(const Node& node) const;
  bool has_preferences() const { return !preferred_nodes_.empty() || !rules_.empty(); }

 private:
  enum class Demand : std::uint8_t { kNear, kApart, kSpread };

  struct Rule {
    Demand demand;
    std::string topology_key;
    std::int64_t weight = 0;                // Zero if it is required.
    std::map<std::string, Pods> by_domain;  // The pods that it concerns.
    std::int64_t largest_skew = 0;
    std::int64_t fewest_domains = 0;
    bool concerns_itself = false;
  };

  void add_term(Demand demand, const PodTerm& term);
  void add_spread(const SpreadConstraint& constraint);
  void add_to_domain(Rule& rule, const Pod& pod) const;
  bool concerns(const PodTerm& term, const Pod& owner, const Pod& other) const;

  const Pod& pod_;
  const Cluster& cluster_;
  std::vector<NodeTerm> preferred_nodes_;
  std::vector<Rule> rules_;
};

}  // namespace podkeeper::coordinator
