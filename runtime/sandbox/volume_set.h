#pragma once

#include "runtime/sandbox/file_volume.h"

namespace podkeeper::runtime {

// A directory that exists keeps the owner and mode that a container may have given it, so it is named when complete.
Result<void> make_on_disk(const Volume& volume);

// A pod's volumes. Those in memory are mounted in a namespace of the shim's own, so the host never sees a secret, and
// nothing is left to unmount however the shim ends.
class VolumeSet {
 public:
  // Makes those that are not there yet, and updates the files of the rest. Those that outlive the pod are left to
  // prepare_host_volumes().
  Result<void> prepare(const std::vector<Volume>& volumes);
  // Drops those in memory, and returns to the host's mounts. Only while no container has or awaits them.
  Result<void> start_over();
  // A claim's files are given to its group once for the pod, and not while one of its containers uses them.
  void skip_groups_given(std::vector<Volume>& volumes) const;
  void note_groups_given(const std::vector<Volume>& volumes);
  void pin_sub_paths(const std::string& container, const std::vector<Mount>& mounts);

 private:
  Result<void> prepare(const Volume& volume);
  Result<void> mount_memory(const Volume& volume);

  std::set<std::string> in_memory_;  // By path, as are the next two.
  std::set<std::string> groups_given_;
  std::map<std::string, FileVolume> files_;
  UniqueFd hosts_mounts_;  // Both are open while the shim has a namespace of its own.
  UniqueFd hosts_root_;
};

}  // namespace podkeeper::runtime
