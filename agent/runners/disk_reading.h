#pragma once

#include "agent/settings/pressure.h"
#include "agent/settings/state_dir.h"

namespace podkeeper::agent {

// What each tick needs to know of the state directory's disk.
struct DiskReading {
  Levels levels;
  bool has_images = false;
  bool has_image_drafts = false;
  Level volumes;  // Of the disk of `local` claims, if that is another.
};

Level memory_level();
// Both block for as long as the disk does.
Levels read_levels(const StateDir& state);
DiskReading read_disk(const StateDir& state);

}  // namespace podkeeper::agent
