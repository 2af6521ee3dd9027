#pragma once

#include "agent/node/node.h"
#include "agent/runners/disk_reading.h"
#include "base/loop/worker.h"

namespace podkeeper::agent {

// Removes volumes, images and published logs, and measures what pods use. These are slow, and share a worker so that no
// pod is evicted for space that is just being freed.
class Housekeeper {
 public:
  Housekeeper(EventLoop& loop, Node& node, Callback on_change)
      : node_{node}, on_change_{std::move(on_change)}, worker_{loop} {}

  void clear_volumes(const std::string& uid, const ClearVolumes& wanted);
  void clear_layer(Path layer);
  // Some of a pod's own logs are being removed. The next surveys remove what was published of them.
  void expect_log_removal();
  // Gives the node the levels, and the usage of the pods that it asks about.
  void survey(const DiskReading& reading);
  // The same with the last levels of a disk that does not answer.
  void survey_memory();
  // As they were last read.
  const Levels& levels() const { return levels_; }
  bool idle() const { return removals_ == 0; }

 private:
  void tidy_images(const DiskReading& reading);
  void sweep_published_logs();

  Node& node_;
  Callback on_change_;
  Levels levels_;
  int removals_ = 0;
  bool measuring_ = false;
  bool tidying_ = false;
  bool sweeping_logs_ = false;
  // The first sweep after this time is the last. At first, for what the agent before this one has left.
  std::optional<Instant> sweeps_logs_until_ = Instant{};
  Worker worker_;
};

}  // namespace podkeeper::agent
