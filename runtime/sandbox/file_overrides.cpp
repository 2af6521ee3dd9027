#include "runtime/sandbox/file_overrides.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>

#include "runtime/sandbox/sandbox.h"

namespace podkeeper::runtime {
namespace {

// The file may be in the midst of being replaced.
constexpr int kAttempts = 3;

}  // namespace

Result<void> write_cover(const Cover& cover) {
  if (const auto old = read_file(cover.source); old && *old == cover.content) return {};
  const auto file = open_file(cover.source, O_WRONLY | O_CREAT);
  if (!file) return file.error();
  if (auto written = write_all(file->get(), cover.source, cover.content); !written) return written;
  if (::ftruncate(file->get(), std::ssize(cover.content)) != 0 || ::fchmod(file->get(), 0644) != 0)
    return os_error("write", cover.source);
  return {};
}

bool Covers::is_in_place(const Cover& cover) const {
  struct stat ours{};
  struct stat seen{};
  return ::stat(cover.source.c_str(), &ours) == 0 &&
         ::fstatat(container_.root, cover.target.substr(1).c_str(), &seen, AT_SYMLINK_NOFOLLOW) == 0 &&
         ours.st_dev == seen.st_dev && ours.st_ino == seen.st_ino;
}

// Over a link itself: what that leads to is replaced more often, and may not exist.
Result<void> Covers::mount(const Cover& cover) const {
  const UniqueFd copy{::open_tree(AT_FDCWD, cover.source.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC)};
  if (!copy) return os_error("mount", cover.source);
  mount_attr attributes{.propagation = MS_PRIVATE};
  ::mount_setattr(copy.get(), "", AT_EMPTY_PATH, &attributes, sizeof attributes);
  return visit_and_return([&]() -> Result<void> {
    if (!container_.enter()) return os_error("enter", "the container's mount namespace");
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      if (::move_mount(copy.get(), "", AT_FDCWD, cover.target.c_str(), MOVE_MOUNT_F_EMPTY_PATH) == 0) return {};
    }
    return os_error("mount on", cover.target);
  });
}

Result<void> Covers::set(std::vector<Cover> covers) {
  std::erase_if(covers, [this](const Cover& cover) {
    return std::ranges::any_of(mounts_, [&](const Mount& mount) { return mount.holds(cover.target); });
  });
  if (covers.empty() && covers_.empty()) return {};
  std::erase_if(covers_, [&](const Cover& old) {
    return std::ranges::count(covers, old.target, &Cover::target) > 0 || !is_in_place(old);
  });
  auto cleared = visit_and_return([&]() -> Result<void> {
    if (!container_.enter()) return os_error("enter", "the container's mount namespace");
    for (const Cover& old : covers_) ::umount2(old.target.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW);
    events_.reset(covers.empty() ? -1 : ::open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC));
    return {};
  });
  covers_ = std::move(covers);
  return cleared ? mend() : cleared;
}

Result<void> Covers::mend() {
  for (const Cover& cover : covers_) {
    if (auto mounted = is_in_place(cover) ? Result<void>{} : mount(cover); !mounted) return mounted;
  }
  return {};
}

}  // namespace podkeeper::runtime
