#pragma once

#include "agent/node/node_images.h"
#include "agent/node/pod_stops.h"

namespace podkeeper::agent {

struct PodUsage {
  std::int64_t memory = 0;
  TreeSize disk;                                // Its logs and emptyDirs.
  std::map<std::string, std::int64_t> volumes;  // The bytes in each emptyDir on the disk.
};

// Evicts pods when memory or disk runs short, or when a pod outgrows a limit of its own.
class Evictor {
 public:
  Evictor(const NodeFacts& facts, PodTable& pods, const NodeShutdown& shutdown, DeclaredPods& declared, PodStops& stops,
          const NodeImages& images)
      : facts_{facts}, pods_{pods}, shutdown_{shutdown}, declared_{declared}, stops_{stops}, images_{images} {}

  // True if the node has come under pressure, or out of it.
  bool observe_levels(const Levels& levels, Instant now);
  // Measuring is slow, so these are only the pods whose usage could now lead to an eviction.
  std::vector<const Pod*> pods_to_measure() const;
  void observe_usage(const std::map<std::string, PodUsage>& usage, Moment now);
  const Pressure& pressure() const { return pressure_; }
  // Since the agent started.
  std::int64_t evictions() const { return evictions_; }

 private:
  bool may_evict() const;
  void evict(Pod& pod, const Eviction& eviction, Moment now);

  const NodeFacts& facts_;
  PodTable& pods_;
  const NodeShutdown& shutdown_;
  DeclaredPods& declared_;
  PodStops& stops_;
  const NodeImages& images_;
  Pressure pressure_;
  std::int64_t evictions_ = 0;
};

}  // namespace podkeeper::agent
