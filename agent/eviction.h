// Which pod has to go, and what it is told.
#pragma once

#include <map>

#include "agent/pod.h"

namespace podkeeper::agent {

struct PodUsage {
  std::int64_t memory = 0;
  TreeSize disk;                                // Its logs and emptyDirs.
  std::map<std::string, std::int64_t> volumes;  // The bytes in each emptyDir on the disk.
};

struct Suspect {
  const Pod* pod;
  const PodUsage* usage;
};

// Those above their request first, then the lower priority, then the larger excess. Null if all are critical.
const Suspect* choose_victim(const std::vector<Suspect>& suspects, Supply supply);

// Whether they hold enough of the disk to end its shortage or, failing that, as much as is still free.
bool would_help(const std::vector<Suspect>& suspects, const Shortage& shortage);

Eviction explain_shortage(const Shortage& shortage, const Suspect& victim);
// Set if it has outgrown an emptyDir's sizeLimit, or its limit on ephemeral storage.
std::optional<Eviction> find_excess(const Suspect& suspect);

}  // namespace podkeeper::agent
