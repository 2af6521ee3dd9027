#pragma once

#include "agent/node/node.h"
#include "base/loop/worker.h"

namespace podkeeper::agent {

// Holds back some of the state directory's disk, for a boot at which something else has filled it. After an orderly
// shutdown the sets' pods are made anew, and both the coordinator and the agent must write before one of them starts.
class DiskReserve {
 public:
  DiskReserve(EventLoop& loop, const Node& node) : loop_{loop}, node_{node} {}

  // Takes what is missing of it, unless the disk is near to a shortage. This blocks, and is for the agent's start.
  void fill() const;
  // The same goes for this. False if none is left.
  bool give_up_half() const;
  // After each step. When pods may start again, and for a minute from then, a full disk is given half of what is left.
  void follow(bool may_start_pods);
  void tick();

 private:
  bool is_needed() const;

  EventLoop& loop_;
  const Node& node_;
  bool may_start_pods_ = false;
  Instant restarts_end_;
  Timer again_{loop_, [this] { tick(); }};
  std::optional<Worker> worker_;  // Only while it has work, since a thread costs memory.
};

}  // namespace podkeeper::agent
