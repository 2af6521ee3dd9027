#include "runtime/volumes/room.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include <fmt/core.h>

#include "base/text.h"

namespace podkeeper::runtime {
namespace {

// A copy is checked only a few times a second, and so is stopped this far before the threshold.
constexpr std::int64_t kLargestMargin = 512 << 20;

dev_t device_of(const Path& path) {
  struct stat info{};
  return ::stat(path.c_str(), &info) == 0 ? info.st_dev : 0;
}

}  // namespace

Room::Room(Path folder, const Path& watched, TreeSize threshold)
    : folder_{std::move(folder)}, threshold_{device_of(folder_) == device_of(watched) ? threshold : TreeSize{}} {}

Result<void> Room::check(TreeSize needed) const {
  struct statvfs disk{};
  if (::statvfs(folder_.c_str(), &disk) != 0) return os_error("measure", folder_);
  const auto free = static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize);
  const std::int64_t kept =
      threshold_.bytes + std::min(static_cast<std::int64_t>(disk.f_blocks * disk.f_frsize / 100), kLargestMargin);
  const std::string lack = "there is too little room in " + folder_.native() + ": ";
  if (free - needed.bytes < kept) {
    return Error{fmt::format("{}{}{} is free, of which {} must stay so", lack,
                             needed.bytes > 0 ? format_bytes(needed.bytes) + " is needed, and " : "",
                             format_bytes(free), format_bytes(kept))};
  }
  if (disk.f_files > 0 && static_cast<std::int64_t>(disk.f_favail) - needed.files < threshold_.files)
    return Error{fmt::format("{}{} inodes are needed, and {} are free, of which {} must stay so", lack, needed.files,
                             disk.f_favail, threshold_.files)};
  return {};
}

}  // namespace podkeeper::runtime
