#pragma once

#include "agent/node/node_network.h"
#include "agent/node/node_shutdown.h"

namespace podkeeper::agent {

// Takes each stopping pod out of its Services before it is signalled. See EndpointRemoval.
class EndpointRemovals {
 public:
  EndpointRemovals(PodTable& pods, NodeNetwork& network, const NodeShutdown& shutdown)
      : pods_{pods}, network_{network}, shutdown_{shutdown} {}

  // The pod has just got its stop order.
  void begin(Pod& pod, Moment now);
  void advance(Pod& pod, Moment now, Actions& actions);
  // The pods that wait for the other nodes to drop them.
  const std::set<std::string>& waiting() const { return waiting_; }
  void coordinator_answered(const std::optional<api::NetworkUpdate>& update, Moment now);
  // Until it answers again, no stop waits for the coordinator.
  void coordinator_lost();

 private:
  PodTable& pods_;
  NodeNetwork& network_;
  const NodeShutdown& shutdown_;
  std::set<std::string> waiting_;
  bool is_connected_ = false;
  Instant last_answer_;
};

}  // namespace podkeeper::agent
