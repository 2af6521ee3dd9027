#pragma once

#include "agent/node/node.h"
#include "agent/runners/disk_reading.h"
#include "base/loop/worker.h"

namespace podkeeper::agent {

// Removes volumes and images, and measures what pods use. Both are slow, and share a worker so that no pod is evicted
// for space that is just being freed.
class Housekeeper {
 public:
  Housekeeper(EventLoop& loop, Node& node, Callback on_change)
      : node_{node}, on_change_{std::move(on_change)}, worker_{loop} {}

  void clear_volumes(const std::string& uid, const ClearVolumes& wanted);
  void clear_layer(Path layer);
  // Gives the node the levels, and the usage of the pods that it asks about.
  void survey(const DiskReading& reading);
  // The same with the last levels of a disk that does not answer.
  void survey_memory();
  // As they were last read.
  const Levels& levels() const { return levels_; }
  bool idle() const { return removals_ == 0; }

 private:
  void tidy_images(const DiskReading& reading);

  Node& node_;
  Callback on_change_;
  Levels levels_;
  int removals_ = 0;
  bool measuring_ = false;
  bool tidying_ = false;
  Worker worker_;
};

}  // namespace podkeeper::agent
