#pragma once

#include "agent/node/node.h"
#include "agent/runners/state_writer.h"

namespace podkeeper::agent {

// Fails only if a later release stored it. A damaged file gives a warning, and counts as absent.
Result<shutdown::History> read_history(const StateDir& state);

// Puts the node's boot and its shutdown on record, and tries again for as long as the disk refuses.
class ReportKeeper {
 public:
  ReportKeeper(EventLoop& loop, const Node& node, StateWriter& writer)
      : node_{node}, writer_{writer}, retry_{loop, [this] { save(); }}, boot_retry_{loop, [this] { save_boot(); }} {}

  void restore(shutdown::History history);
  // The current shutdown, or else the stored one, which may be from an earlier boot. Null if there is neither.
  const shutdown::Report* last_report() const;
  // Writes only if that is news. Without `runs_pods`, the record keeps its value.
  void record_boot(std::optional<bool> runs_pods);

  // Saves the shutdown, ahead of all other writes.
  void save();
  // A write that the disk has not answered by now counts as failed.
  void stop_waiting();
  // Empty unless the last write failed.
  const std::string& warning() const { return warning_; }

 private:
  void save_boot();
  void note(const Result<void>& saved);

  const Node& node_;
  StateWriter& writer_;
  Path path_ = node_.facts().state.shutdown_report();
  shutdown::History stored_;
  shutdown::BootRecord boot_;
  Timer retry_;
  Timer boot_retry_;
  std::string warning_;
  std::optional<Instant> asked_at_;  // Until the disk has answered.
};

}  // namespace podkeeper::agent
