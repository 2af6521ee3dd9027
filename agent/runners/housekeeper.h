#pragma once

#include "agent/node/node.h"
#include "base/loop/worker.h"

namespace podkeeper::agent {

// Reads how much memory and disk is free now.
Levels read_levels(const StateDir& state);

// Removes volumes and images, and measures what pods use. Both are slow, and share a worker so that no pod is evicted
// for space that is just being freed.
class Housekeeper {
 public:
  Housekeeper(EventLoop& loop, Node& node, Callback on_news)
      : node_{node}, on_news_{std::move(on_news)}, worker_{loop} {}

  void clear_volumes(const std::string& uid, const ClearVolumes& wanted);
  void clear_layer(Path layer);
  // Tells the node the levels, and the usage of the pods that it asks about.
  void survey();
  bool idle() const { return removals_ == 0; }

 private:
  void tidy_images();

  Node& node_;
  Callback on_news_;
  int removals_ = 0;
  bool measuring_ = false;
  bool tidying_ = false;
  Worker worker_;
};

}  // namespace podkeeper::agent
