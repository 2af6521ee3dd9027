// Which pod has to go, and what it is told.
#pragma once

#include <map>

#include "agent/pod/pod.h"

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

// Those whose eviction would really help: each one that would be enough alone, or else the fewest that are together.
// Enough is what ends the shortage or, if no eviction can, doubles what is free; and a tenth of the threshold at least.
std::vector<Suspect> worth_evicting(std::vector<Suspect> suspects, const Shortage& shortage);

Eviction explain_shortage(const Shortage& shortage, const Suspect& victim);
// Set if it has outgrown an emptyDir's sizeLimit, or its limit on ephemeral storage.
std::optional<Eviction> find_excess(const Suspect& suspect);

}  // namespace podkeeper::agent
