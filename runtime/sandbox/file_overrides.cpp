#include "runtime/sandbox/file_overrides.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>

#include "runtime/sandbox/sandbox.h"

namespace podkeeper::runtime {

// The file may be in the midst of being replaced.
constexpr int kAttempts = 3;

Result<void> write_file_override(const FileOverride& file_override) {
  if (const auto old = read_file(file_override.source); old && *old == file_override.content) return {};
  const auto file = open_file(file_override.source, O_WRONLY | O_CREAT);
  if (!file) return file.error();
  if (auto written = write_all(file->get(), file_override.source, file_override.content); !written) return written;
  if (::ftruncate(file->get(), std::ssize(file_override.content)) != 0 || ::fchmod(file->get(), 0644) != 0)
    return os_error("write", file_override.source);
  return {};
}

bool FileOverrides::is_in_place(const FileOverride& file_override) const {
  struct stat ours{};
  struct stat seen{};
  return ::stat(file_override.source.c_str(), &ours) == 0 &&
         ::fstatat(container_.root, file_override.target.substr(1).c_str(), &seen, AT_SYMLINK_NOFOLLOW) == 0 &&
         ours.st_dev == seen.st_dev && ours.st_ino == seen.st_ino;
}

// If the target is a link, this mounts over the link itself: the file that it leads to is replaced more often, and may
// not exist.
Result<void> FileOverrides::mount(const FileOverride& file_override) const {
  const UniqueFd copy{::open_tree(AT_FDCWD, file_override.source.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC)};
  if (!copy) return os_error("mount", file_override.source);
  mount_attr attributes{.propagation = MS_PRIVATE};
  ::mount_setattr(copy.get(), "", AT_EMPTY_PATH, &attributes, sizeof attributes);
  return run_and_restore_namespace([&]() -> Result<void> {
    if (!container_.enter()) return os_error("enter", "the container's mount namespace");
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      if (::move_mount(copy.get(), "", AT_FDCWD, file_override.target.c_str(), MOVE_MOUNT_F_EMPTY_PATH) == 0) return {};
    }
    return os_error("mount on", file_override.target);
  });
}

Result<void> FileOverrides::set(std::vector<FileOverride> file_overrides) {
  std::erase_if(file_overrides, [this](const FileOverride& file_override) {
    return std::ranges::any_of(mounts_, [&](const Mount& mount) { return mount.holds(file_override.target); });
  });
  if (file_overrides.empty() && file_overrides_.empty()) return {};
  std::erase_if(file_overrides_, [&](const FileOverride& old) {
    return std::ranges::count(file_overrides, old.target, &FileOverride::target) > 0 || !is_in_place(old);
  });
  auto cleared = run_and_restore_namespace([&]() -> Result<void> {
    if (!container_.enter()) return os_error("enter", "the container's mount namespace");
    for (const FileOverride& old : file_overrides_) ::umount2(old.target.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW);
    events_.reset(file_overrides.empty() ? -1 : ::open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC));
    return {};
  });
  file_overrides_ = std::move(file_overrides);
  return cleared ? remount() : cleared;
}

Result<void> FileOverrides::remount() {
  for (const FileOverride& file_override : file_overrides_) {
    if (auto mounted = is_in_place(file_override) ? Result<void>{} : mount(file_override); !mounted) return mounted;
  }
  return {};
}

}  // namespace podkeeper::runtime
