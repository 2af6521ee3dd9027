#pragma once

#include "agent/node/node.h"
#include "base/loop/worker.h"

namespace podkeeper::agent {

// It blocks for as long as the disk does.
bool has_whole_reserve(const StateDir& state);

// Holds back some of the state directory's disk, for a boot at which something else has filled it. After an orderly
// shutdown the sets' pods are made anew, and both the coordinator and the agent must write before one of them starts.
class DiskReserve {
 public:
  DiskReserve(EventLoop& loop, const Node& node) : loop_{loop}, node_{node} {}

  // Takes what is missing of it, unless the disk is near to a shortage. This blocks, and is for the agent's start.
  void fill() const;
  // This blocks too. False if nothing was left of the reserve.
  bool give_up_half() const;
  // After each step. When pods may start again, and for a minute from then, a full disk is given half of what is left.
  void follow(bool may_start_pods);
  void tick(bool is_whole);

 private:
  void adjust();
  bool is_needed() const;

  EventLoop& loop_;
  const Node& node_;
  Worker worker_{loop_};
  bool may_start_pods_ = false;
  Instant restarts_end_;
  Timer again_{loop_, [this] { adjust(); }};
  bool is_busy_ = false;
};

}  // namespace podkeeper::agent
