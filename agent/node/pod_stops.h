#pragma once

#include "agent/node/declared_pods.h"
#include "agent/node/endpoint_removals.h"

namespace podkeeper::agent {

// Gives pods their stop orders: it says when a pod is to stop, and why.
class PodStops {
 public:
  PodStops(const PodTable& pods, const NetworkView& network, const NodeShutdown& shutdown, const DeclaredPods& declared,
           EndpointRemovals& removals)
      : pods_{pods}, network_{network}, shutdown_{shutdown}, declared_{declared}, removals_{removals} {}

  void update_stop_order(Pod& pod, Moment now);
  void begin_stop(Pod& pod, const StopOrder& order, Moment now);

 private:
  bool must_await_successor(const Pod& pod) const;
  void follow_shutdown(Pod& pod, Moment now);
  void follow_pod(Pod& pod, Moment now);
  void stop_if_over(Pod& pod, Moment now);

  const PodTable& pods_;
  const NetworkView& network_;
  const NodeShutdown& shutdown_;
  const DeclaredPods& declared_;
  EndpointRemovals& removals_;
};

}  // namespace podkeeper::agent
