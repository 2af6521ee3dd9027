#pragma once

#include "base/os/files.h"
#include "runtime/protocol/sandbox_spec.h"

namespace podkeeper::runtime {

// A copy of the mounts at one source, on its way to its target in a container.
class MountTree {
 public:
  // Takes the copy now, so that no later mount can hide the source.
  static Result<MountTree> take(Mount mount);

  const Mount& mount() const { return mount_; }
  bool is_directory() const { return is_directory_; }

  // `outer` is the attached tree that holds the target, which is then made in it. Otherwise the target must exist,
  // unless there is another `place` for it.
  Result<void> attach(const MountTree* outer, const Path& place = {}) const;
  // `path` lies under the target.
  Result<UniqueFd> make_inside(const Path& path, bool is_directory) const;
  // Makes it read-only if it is meant to be, after which nothing more can be made in it.
  Result<void> seal() const;

 private:
  MountTree(Mount mount, UniqueFd copy, bool is_directory)
      : mount_{std::move(mount)}, copy_{std::move(copy)}, is_directory_{is_directory} {}

  Mount mount_;
  UniqueFd copy_;
  bool is_directory_;
};

// The innermost tree that contains the path. Each tree must come after those that contain it.
const MountTree* tree_around(const std::string& path, const std::vector<MountTree>& trees);

// With every mount under it, if `below` is set.
Result<void> make_read_only(int mount, bool below, const Path& name);

}  // namespace podkeeper::runtime
