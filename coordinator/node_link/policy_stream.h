#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// Keeps track of what one node has been told of the network policies, and of the pods in their groups. No I/O.
class PolicyStream {
 public:
  static bool concerns_all(const Change& change);
  void notice(const Change& change);
  void add_changes(api::NetworkUpdate& update, const ClusterView& view);

 private:
  void add_policies(api::NetworkUpdate& update, const Cluster& cluster);

  std::unique_ptr<api::Policies> sent_ = std::make_unique<api::Policies>();  // The queries point into it.
  bool are_policies_stale_ = true;
  std::map<std::string, api::GroupQuery> groups_;
  std::set<std::string> stale_groups_;
};

}  // namespace podkeeper::coordinator
