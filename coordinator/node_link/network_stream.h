#pragma once

#include "coordinator/node_link/policy_stream.h"

namespace podkeeper::coordinator {

// Keeps track of what one node has been told of the network, and of how far its rules have followed. No I/O.
class NetworkStream {
 public:
  explicit NetworkStream(std::string node) : node_{std::move(node)} {}

  // Whether the change may have to be sent to every node.
  static bool concerns_all(const Change& change);
  void notice(const Change& change);
  std::optional<api::NetworkUpdate> next(const ClusterView& view);

  void ask_for(std::int64_t round);
  void take_answer(std::int64_t round) { answered_round_ = std::max(answered_round_, round); }
  std::int64_t answered_round() const { return answered_round_; }
  void send_dropped(const std::string& pod) { update_.dropped_pods.push_back(pod); }
  void send_needed(const std::string& pod) { update_.needed_pods.push_back(pod); }

 private:
  std::string node_;
  std::optional<api::ClusterNetwork> cluster_network_;
  bool cluster_network_is_stale_ = true;
  std::set<ObjectKey> changed_;
  PolicyStream policies_;
  api::NetworkUpdate update_;
  std::int64_t asked_round_ = 0;
  std::int64_t answered_round_ = 0;
};

}  // namespace podkeeper::coordinator
