#include "runtime/sandbox/file_overrides.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>

#include "runtime/sandbox/sandbox.h"

namespace podkeeper::runtime {

// The file may be in the midst of being replaced.
constexpr int kMountAttempts = 3;

Result<void> write_file_override(const FileOverride& wanted) {
  if (const auto old = read_file(wanted.source); old && *old == wanted.content) return {};
  const auto file = open_file(wanted.source, O_WRONLY | O_CREAT);
  if (!file) return file.error();
  if (auto written = write_all(file->get(), wanted.source, wanted.content); !written) return written;
  if (::ftruncate(file->get(), std::ssize(wanted.content)) != 0 || ::fchmod(file->get(), 0644) != 0)
    return os_error("write", wanted.source);
  return {};
}

bool FileOverrides::is_in_place(const FileOverride& wanted) const {
  struct stat ours{};
  struct stat seen{};
  return ::stat(wanted.source.c_str(), &ours) == 0 &&
         ::fstatat(container_.root, wanted.target.substr(1).c_str(), &seen, AT_SYMLINK_NOFOLLOW) == 0 &&
         ours.st_dev == seen.st_dev && ours.st_ino == seen.st_ino;
}

// If the target is a link, this mounts over the link itself: the file that it leads to is replaced more often, and may
// not exist.
Result<void> FileOverrides::mount(const FileOverride& wanted) const {
  const UniqueFd copy{::open_tree(AT_FDCWD, wanted.source.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC)};
  if (!copy) return os_error("mount", wanted.source);
  mount_attr attributes{.propagation = MS_PRIVATE};
  ::mount_setattr(copy.get(), "", AT_EMPTY_PATH, &attributes, sizeof attributes);
  return run_and_restore_namespace([&]() -> Result<void> {
    if (!container_.enter()) return os_error("enter", "the container's mount namespace");
    for (int attempt = 0; attempt < kMountAttempts; ++attempt) {
      if (::move_mount(copy.get(), "", AT_FDCWD, wanted.target.c_str(), MOVE_MOUNT_F_EMPTY_PATH) == 0) return {};
    }
    return os_error("mount on", wanted.target);
  });
}

Result<void> FileOverrides::set(std::vector<FileOverride> files) {
  std::erase_if(files, [this](const FileOverride& wanted) {
    return std::ranges::any_of(mounts_, [&](const Mount& mount) { return mount.holds(wanted.target); });
  });
  if (files.empty() && files_.empty()) return {};
  std::erase_if(files_, [&](const FileOverride& old) {
    return std::ranges::count(files, old.target, &FileOverride::target) > 0 || !is_in_place(old);
  });
  auto cleared = run_and_restore_namespace([&]() -> Result<void> {
    if (!container_.enter()) return os_error("enter", "the container's mount namespace");
    for (const FileOverride& old : files_) ::umount2(old.target.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW);
    events_.reset(files.empty() ? -1 : ::open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC));
    return {};
  });
  files_ = std::move(files);
  return cleared ? remount() : cleared;
}

Result<void> FileOverrides::remount() {
  for (const FileOverride& wanted : files_) {
    if (auto mounted = is_in_place(wanted) ? Result<void>{} : mount(wanted); !mounted) return mounted;
  }
  return {};
}

}  // namespace podkeeper::runtime
