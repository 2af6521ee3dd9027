#pragma once

#include "agent/node/pod_table.h"
#include "agent/pod/network_view.h"

namespace podkeeper::agent {

// What the node knows of the cluster's network, and the addresses of its pods.
class NodeNetwork {
 public:
  NodeNetwork(const NodeFacts& facts, PodTable& pods);

  const NetworkView& view() const { return view_; }
  // From the coordinator, or as an earlier agent stored it.
  void apply(const api::NetworkUpdate& update, bool is_whole);
  // After apply(), for an update that has just come from the coordinator.
  void start_holds(const api::NetworkUpdate& update, Instant now);
  // These three are for the policies of the manifest directory; see PolicyStore.
  void declare(const ObjectKey& key, JsonView document);
  void directory_sent() { view_.policies.directory_sent(); }
  void directory_settled();
  // Counts the changes that may call for another plan of the network.
  std::int64_t revision() const { return revision_; }
  void host_changed() { ++revision_; }
  // At each step: decides whether outside load balancers should send the node connections.
  void update_eligibility(bool is_leaving, Instant now);
  std::optional<Instant> next_wake() const { return is_awaiting_daemons() ? arrives_by_ : std::nullopt; }
  void plan_applied(std::int64_t revision, const runtime::NetworkReport& report);
  // Whether a plan with that revision has yet to be answered, well or badly.
  bool is_applying(std::int64_t revision) const { return view_.is_wanted && answered_revision_ < revision; }
  bool are_rules_current() const { return !view_.is_wanted || applied_revision_ == revision_; }
  // The coordinator numbers its updates in rounds. This is the last round that the node's rules reflect.
  std::int64_t followed_round() const;

  void provide_address(Pod& pod);
  void update_endpoint(Pod& pod);
  // Tells a pod with an address, once, of each thing that is in the way of its traffic.
  void warn_of_problems(Pod& pod, Moment now) const;

 private:
  void refresh_name_files();
  void update_need();
  void await_rules(const Pod& pod);
  void policies_changed();
  bool is_awaiting_daemons() const;

  const NodeFacts& facts_;
  PodTable& pods_;
  NetworkView view_;
  std::int64_t revision_ = 0;
  std::int64_t answered_revision_ = 0;
  std::int64_t applied_revision_ = 0;
  std::map<std::int64_t, std::int64_t> rounds_;  // By the revision that each waits for.
  std::multiset<Ipv4> addresses_;  // A pod that has ended may seem to have its old one, until its shim is found gone.
  Ipv4 last_address_;
  std::optional<Instant> arrives_by_;
};

}  // namespace podkeeper::agent
