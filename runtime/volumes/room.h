#pragma once

#include "base/os/files.h"

namespace podkeeper::runtime {

// Keeps a copy from filling a disk as far as its eviction threshold.
class Room {
 public:
  // The threshold's amounts count only if the folder is on the file system of `watched`.
  Room(Path folder, const Path& watched, TreeSize threshold);

  // Fails, with the figures, unless this much more fits.
  Result<void> check(TreeSize needed = {}) const;

 private:
  Path folder_;
  TreeSize threshold_;
};

}  // namespace podkeeper::runtime
