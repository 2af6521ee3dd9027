#pragma once

#include <functional>
#include <map>
#include <memory>

#include "runtime/sandbox/file_overrides.h"

namespace podkeeper::runtime {

// For this process. It goes on seeing what the host mounts, and the host sees none of its mounts.
Result<void> enter_new_mount_namespace();
// The two descriptors of a MountView, for where this process is now.
Result<void> open_mount_view(UniqueFd& mounts, UniqueFd& root);

// Runs `task`, which may enter another mount namespace, and comes back to this one.
Result<void> run_and_restore_namespace(const std::function<Result<void>()>& task);

// The mount namespace of one run. The shim steps into it to build it, and every process of the container joins it,
// or the crun that starts one.
class Sandbox {
 public:
  static Result<std::unique_ptr<Sandbox>> build(const SandboxSpec& spec);

  Sandbox() = default;
  Sandbox(const Sandbox&) = delete;
  ~Sandbox();

  // Absent if it needed no namespace, and could not have one.
  std::optional<MountView> view() const;
  Result<void> set_file_overrides(const std::vector<FileOverride>& file_overrides);
  // Null if it has no namespace, or has an image, whose file overrides stay those that it began with.
  FileOverrides* file_overrides() { return file_overrides_ ? &*file_overrides_ : nullptr; }

 private:
  Result<void> mount_all(const SandboxSpec& spec);
  Result<void> add_mount_point(const Path& mount_point, bool is_directory);

  UniqueFd image_lock_;
  UniqueFd mounts_;
  UniqueFd root_;
  std::optional<FileOverrides> file_overrides_;
  std::map<std::string, std::string> written_file_overrides_;  // A hash of what was last put in each source.
  std::vector<std::pair<Path, UniqueFd>> mount_points_;
};

}  // namespace podkeeper::runtime
