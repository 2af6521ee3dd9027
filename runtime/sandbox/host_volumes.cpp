#include "runtime/sandbox/host_volumes.h"

#include <sys/stat.h>

#include "base/text.h"
#include "runtime/process/folder_guard.h"
#include "runtime/process/mount_points.h"
#include "runtime/sandbox/volume_group.h"
#include "runtime/sandbox/volume_set.h"

namespace podkeeper::runtime {
namespace {

const char* file_type_name(unsigned type) {
  switch (type) {
    case S_IFDIR: return "a directory";
    case S_IFSOCK: return "a socket";
    case S_IFCHR: return "a character device";
    case S_IFBLK: return "a block device";
    default: return "a file";
  }
}

Error not_found(const Volume& volume, int code) {
  Error error = os_error("find", volume.path, code);
  if (code == ENOENT && !volume.guards.empty()) error.message += "; mount its disk, or create it to start with no data";
  return error;
}

Result<void> check_host_path(const Volume& volume) {
  if (volume.create_on_host && !path_exists(volume.path)) {
    if (volume.host_file_type != S_IFREG) return make_directories(volume.path, 0755);
    if (::mknod(volume.path.c_str(), S_IFREG | 0644, 0) != 0 && errno != EEXIST) return os_error("create", volume.path);
  }
  // Another container's mount point must not pass for the disk that has not been mounted yet.
  if (!volume.create_on_host && is_placeholder(volume.path)) return not_found(volume, ENOENT);
  struct stat info{};
  if (::stat(volume.path.c_str(), &info) != 0) return not_found(volume, errno);
  if (volume.host_file_type == 0 || (info.st_mode & S_IFMT) == volume.host_file_type) return {};
  return Error{volume.path + " is not " + file_type_name(volume.host_file_type)};
}

Result<void> check_guards(const Volume& volume) {
  for (const FolderGuard& guard : volume.guards) {
    if (auto safe = check_folder(guard, volume.host_file_type); !safe) return safe;
  }
  return {};
}

Result<void> provide(const Volume& volume) {
  if (auto there = volume.kind == VolumeKind::kDisk ? make_on_disk(volume) : check_host_path(volume); !there)
    return there;
  for (const FolderGuard& guard : volume.guards) remember_folder(guard);
  return give_to_group(volume);
}

}  // namespace

Result<void> prepare_host_volumes(const std::vector<Volume>& volumes) {
  // Nothing is made until all have been checked, since one may lie inside another.
  for (const auto step : {check_guards, provide}) {
    for (const Volume& volume : volumes) {
      if (const auto done = step(volume); !done)
        return Error{"volume " + quote(volume.name) + ": " + done.error().message};
    }
  }
  return {};
}

}  // namespace podkeeper::runtime
