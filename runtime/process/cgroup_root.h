#pragma once

#include <optional>
#include <string>

#include "runtime/process/cgroup.h"

namespace podkeeper::runtime {

Result<Path> cgroup2_mount_point();
Result<Path> own_cgroup();

// The subtree that holds a node's pods: the shims in one leaf, and beside it a leaf for each container. There is no
// level for pods, because enabling controllers on a new level costs as much as moving a process.
class CgroupRoot {
 public:
  // `setting` is a path within the hierarchy. If it is empty, a cgroup called `name` is made in a place that suits.
  static Result<CgroupRoot> open(const std::string& setting, const std::string& name);

  // Moves this process from its own cgroup to the shims' leaf below it: only an empty cgroup can hand on controllers.
  static Result<void> vacate_own_cgroup();

  // The shim that is the parent of a process in this container's cgroup, if it still lives.
  static std::optional<pid_t> shim_of(const Cgroup& container);

  const Path& path() const { return path_; }
  const Cgroup& shims() const { return shims_; }
  bool has_controller(std::string_view name) const;

  // Removes the subtree if open() chose its place and no process is left. A shim that has hung up may still be exiting,
  // and is waited for up to `timeout`.
  void remove_if_unused(Duration timeout) const;

 private:
  CgroupRoot(Path path, Cgroup shims, bool ours);

  Path path_;
  Cgroup shims_;
  std::string controllers_;
  bool ours_;
};

}  // namespace podkeeper::runtime
