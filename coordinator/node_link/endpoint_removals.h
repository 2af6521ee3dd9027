#pragma once

#include "coordinator/node_link/assignment_stream.h"

namespace podkeeper::coordinator {

// Tells a node when a pod that is leaving its Services may be stopped: once its replacement is ready, if that is worth
// waiting for, and every reachable node has changed its rules. The node sets the limits on both waits, and names these
// pods in every report, so nothing here need outlast the coordinator. No I/O.
class EndpointRemovals {
 public:
  void take(const std::string& node, const std::vector<std::string>& pods);
  // Call it before the streams' next(). Until the controllers are `settled`, the slices may lag behind the pods.
  void advance(const std::map<std::string, AssignmentStream*>& streams, const ClusterView& view, bool settled);
  std::optional<Instant> next_wake() const;
  bool empty() const { return requests_.empty(); }

 private:
  struct Request {
    std::string node;
    std::int64_t round = 0;  // 0 until the nodes have been asked.
    std::optional<Instant> remind_at;
  };

  std::map<std::string, Request> requests_;  // By the uid that the pod's node knows it by.
  std::int64_t last_round_ = 0;
};

}  // namespace podkeeper::coordinator
