#pragma once

#include <map>
#include <set>

#include "runtime/shim/file_volume.h"

namespace podkeeper::runtime {

// A pod's volumes. Those in memory are mounted in a namespace of the shim's own, so the host never sees a secret, and
// nothing is left to unmount however the shim ends.
class VolumeSet {
 public:
  // Makes those that are not there yet, and updates the files of the rest.
  Result<void> prepare(const std::vector<Volume>& volumes);
  void pin_sub_paths(const std::string& container, const std::vector<Mount>& mounts);

 private:
  Result<void> prepare(const Volume& volume);
  Result<void> mount_memory(const Volume& volume);

  std::set<std::string> in_memory_;  // By path, as are the files.
  std::map<std::string, FileVolume> files_;
  bool has_own_namespace_ = false;
};

}  // namespace podkeeper::runtime
