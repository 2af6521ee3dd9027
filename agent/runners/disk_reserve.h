#pragma once

#include "agent/node/node.h"
#include "agent/runners/transient_worker.h"

namespace podkeeper::agent {

// Holds back some of the state directory's disk, for a boot at which something else has filled it. After an orderly
// shutdown the sets' pods are made anew, and both the coordinator and the agent must write before one of them starts.
class DiskReserve {
 public:
  DiskReserve(EventLoop& loop, const Node& node, TransientWorker& worker) : loop_{loop}, node_{node}, worker_{worker} {}

  // Takes what is missing of it, unless the disk is near to a shortage. This blocks, and is for the agent's start.
  void fill() const;
  // This blocks too. False if nothing was left of the reserve.
  bool give_up_half() const;
  // After each step. When pods may start again, and for a minute from then, a full disk is given half of what is left.
  void follow(bool may_start_pods);
  void tick();

 private:
  bool is_needed() const;

  EventLoop& loop_;
  const Node& node_;
  TransientWorker& worker_;
  bool may_start_pods_ = false;
  Instant restarts_end_;
  Timer again_{loop_, [this] { tick(); }};
  bool is_busy_ = false;
};

}  // namespace podkeeper::agent
