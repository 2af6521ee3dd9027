#pragma once

#include "agent/node/node.h"
#include "agent/runners/transient_worker.h"

namespace podkeeper::agent {

// Reads how much memory and disk is free now. It blocks for as long as the disk does.
Levels read_levels(const StateDir& state);

// Removes volumes and images, and measures what pods use. Both are slow, and share a worker so that no pod is evicted
// for space that is just being freed.
class Housekeeper {
 public:
  // Levels are read by the `disk_reader`, so that they never wait behind a slow removal.
  Housekeeper(EventLoop& loop, Node& node, TransientWorker& disk_reader, Callback on_change)
      : node_{node}, disk_reader_{disk_reader}, on_change_{std::move(on_change)}, worker_{loop} {}

  void clear_volumes(const std::string& uid, const ClearVolumes& wanted);
  void clear_layer(Path layer);
  // Gives the node the levels, and the usage of the pods that it asks about. Calls `then` once it has the levels.
  void survey(const Callback& then);
  // The same for the agent's start, when no pod may be admitted before the levels are known. It blocks.
  void survey_now() { apply(read(node_.facts().state)); }
  // As they were last read.
  const Levels& levels() const { return levels_; }
  bool idle() const { return removals_ == 0; }

 private:
  struct Reading {
    Levels levels;
    bool has_images = false;
    bool has_image_drafts = false;
  };

  static Reading read(const StateDir& state);
  void apply(const Reading& reading);
  void tidy_images(const Reading& reading);

  Node& node_;
  TransientWorker& disk_reader_;
  Callback on_change_;
  Levels levels_;
  bool reading_ = false;
  int removals_ = 0;
  bool measuring_ = false;
  bool tidying_ = false;
  Worker worker_;
};

}  // namespace podkeeper::agent
