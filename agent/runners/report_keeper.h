#pragma once

#include "agent/node/node.h"
#include "agent/runners/state_writer.h"

namespace podkeeper::agent {

// Puts the node's shutdown on record, ahead of all other writes, and tries again for as long as the disk refuses.
class ReportKeeper {
 public:
  ReportKeeper(EventLoop& loop, const Node& node, StateWriter& writer, Path path)
      : node_{node}, writer_{writer}, path_{std::move(path)}, retry_{loop, [this] { save(); }} {}

  void save();
  // A write that the disk has not answered by now counts as failed.
  void stop_waiting();
  // Empty unless the last write failed.
  const std::string& warning() const { return warning_; }

 private:
  void note(const Result<void>& saved);

  const Node& node_;
  StateWriter& writer_;
  Path path_;
  Timer retry_;
  std::string warning_;
  std::optional<Instant> asked_at_;  // Until the disk has answered.
};

}  // namespace podkeeper::agent
