// Which nodes a pod's manifest allows and prefers: by their labels and taints, and by the pods that they have.
#pragma once

#include "coordinator/model/cluster.h"

namespace podkeeper::coordinator {

// A NodeSelector; an absent one matches every node.
bool selects_node(JsonView selector, const StoredObject& node);
// The toleration that covers the taint for longest, if any does.
JsonView toleration_of(const StoredObject& pod, JsonView taint);
// For any time at all.
bool tolerates(const StoredObject& pod, JsonView taint);
// "key=value:Effect"
std::string describe_taint(JsonView taint);

// Why the node itself will not do, whatever pods it has; or nothing.
std::string node_mismatch(const StoredObject& pod, const StoredObject& node);

// The pod's rules about other pods, with the pods that each concerns looked up once.
class Neighbours {
 public:
  Neighbours(const StoredObject& pod, const Cluster& cluster);

  // Why the node will not do if the `absent` pods were gone; or nothing.
  std::string mismatch(const StoredObject& node, const std::set<const StoredObject*>& absent) const;
  // The sum of the weights of the preferences that the node meets, the pod's node affinity included.
  std::int64_t preference(const StoredObject& node) const;
  bool has_preferences() const { return !liked_nodes_.empty() || !rules_.empty(); }

 private:
  enum class Demand : std::uint8_t { kNear, kApart, kSpread };

  struct Rule {
    Demand demand;
    std::string topology_key;
    std::int64_t weight = 0;                         // Zero if it is required.
    std::map<std::string, StoredObjects> by_domain;  // The pods that it concerns.
    std::int64_t largest_skew = 0;
    std::int64_t fewest_domains = 0;
    bool concerns_itself = false;
  };

  void add_term(Demand demand, JsonView term, std::int64_t weight);
  void add_spread(JsonView constraint);
  void add_to_domain(Rule& rule, const StoredObject& pod) const;
  bool concerns(JsonView term, const StoredObject& owner, const StoredObject& other) const;

  const StoredObject& pod_;
  const Cluster& cluster_;
  std::vector<JsonView> liked_nodes_;  // The terms of its preferred node affinity.
  std::vector<Rule> rules_;
};

}  // namespace podkeeper::coordinator
