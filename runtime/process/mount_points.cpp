#include "runtime/process/mount_points.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <cstdio>

namespace podkeeper::runtime {
namespace {

constexpr const char* kPlaceholderAttribute = "trusted.podkeeper.mount-point";
// Each attempt can lose to a remover, which is done within microseconds.
constexpr int kAttempts = 200;
constexpr useconds_t kPauseBetweenAttempts = 500;

// It gets its name only once it is marked, so that nobody can take it for the host's.
Result<void> create_marked(const Path& path, bool is_directory) {
  if (path_exists(path)) return {};
  if (auto parent = create_marked(path.parent_path(), true); !parent) return parent;
  const Path draft = path.parent_path() / (".podkeeper-" + std::to_string(::getpid()));
  if ((is_directory ? ::mkdir(draft.c_str(), 0755) : ::mknod(draft.c_str(), S_IFREG | 0644, 0)) != 0)
    return os_error("create the mount point", path);
  // On a file system without attributes it stays unmarked, and is never removed.
  ::setxattr(draft.c_str(), kPlaceholderAttribute, "", 0, 0);
  if (::renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) == 0) return {};
  if (errno == EINVAL && ::rename(draft.c_str(), path.c_str()) == 0) return {};
  const Error error = os_error("create the mount point", path);
  ::remove(draft.c_str());
  return error.is_errno(EEXIST) ? Result<void>{} : error;
}

// Empty if another's lock is in the way, or the file has gone meanwhile.
UniqueFd lock(const Path& path, int kind) {
  UniqueFd file{::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
  if (!file) return file;
  struct stat info{};
  if (::flock(file.get(), kind | LOCK_NB) != 0 || ::fstat(file.get(), &info) != 0 || info.st_nlink == 0) file.reset();
  return file;
}

}  // namespace

bool is_placeholder(const Path& path) { return ::getxattr(path.c_str(), kPlaceholderAttribute, nullptr, 0) >= 0; }

Result<void> unmark_placeholder(const Path& path) {
  if (!is_placeholder(path)) return {};
  const UniqueFd locked = lock(path, LOCK_SH);
  if (!locked) return os_error("keep", path, EAGAIN);
  if (::fremovexattr(locked.get(), kPlaceholderAttribute) != 0 && errno != ENODATA) return os_error("keep", path);
  return {};
}

Result<UniqueFd> lock_mount_point(const Path& path, bool is_directory) {
  Error error{"create the mount point " + path.native() + ": it is locked, or is a link to nothing"};
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (const auto made = create_marked(path, is_directory); !made) {
      error = made.error();
      if (!error.is_errno(ENOENT)) break;
    } else if (!is_placeholder(path)) {
      if (errno != ENOENT) return UniqueFd{};
    } else if (UniqueFd locked = lock(path, LOCK_SH)) {
      return locked;
    }
    ::usleep(kPauseBetweenAttempts);
  }
  release_mount_point(path.parent_path());
  return error;
}

void release_mount_point(const Path& path) {
  std::error_code absent;
  for (Path place = std::filesystem::canonical(path, absent); is_placeholder(place); place = place.parent_path()) {
    const UniqueFd locked = lock(place, LOCK_EX);
    struct stat info{};
    if (!locked || ::fstat(locked.get(), &info) != 0 || (S_ISREG(info.st_mode) && info.st_size > 0)) return;
    // It may have been given to the host since the loop asked.
    if (!is_placeholder(place) || ::remove(place.c_str()) != 0) return;
  }
}

}  // namespace podkeeper::runtime
