#include "runtime/sandbox/volume_group.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "base/os/files.h"

namespace podkeeper::runtime {
namespace {

// What the kubelet adds to the mode.
constexpr mode_t kGroupFileBits = 0660;
constexpr mode_t kGroupFolderBits = S_ISGID | 0770;

// A program that has made the folder its own has also chosen its mode, as PostgreSQL does.
bool top_matches(const struct stat& top, gid_t group) {
  return top.st_gid == group && (top.st_uid != 0 || (top.st_mode & kGroupFolderBits) == kGroupFolderBits);
}

// As under the kubelet, a pod starts on a file system that does not let root change owners, such as a squashing NFS.
Result<void> unless_forbidden(const Error& error) {
  const bool is_forbidden =
      error.is_errno(EPERM) || error.is_errno(EACCES) || error.is_errno(EROFS) || error.is_errno(ENOTSUP);
  return is_forbidden ? Result<void>{} : error;
}

// By descriptor, since another pod may be replacing files with links meanwhile. `name` is for errors.
Result<void> give_tree(const UniqueFd& file, const Path& name, gid_t group) {
  struct stat info{};
  if (::fstat(file.get(), &info) != 0) return os_error("read", name);
  const bool is_folder = S_ISDIR(info.st_mode);
  const auto entries = is_folder ? list_directory(path_through(file)) : std::vector<std::string>{};
  if (!entries) return unless_forbidden(os_error("read", name, entries.error().errno_value()));
  for (const std::string& entry : *entries) {
    const UniqueFd inner = open_resolved(file.get(), entry, O_PATH | O_NOFOLLOW, RESOLVE_NO_XDEV);
    if (!inner && (errno == ENOENT || errno == EXDEV)) continue;
    if (!inner) return unless_forbidden(os_error("open", name / entry));
    if (auto given = give_tree(inner, name / entry, group); !given) return given;
  }
  const mode_t mode = (info.st_mode & 07777U) | (is_folder ? kGroupFolderBits : kGroupFileBits);
  const bool has_mode = S_ISLNK(info.st_mode) || mode == (info.st_mode & 07777U);
  if (info.st_gid == group && has_mode) return {};
  // The mode is set after the group, whose change clears the set-ID bits.
  if (::fchownat(file.get(), "", -1, group, AT_EMPTY_PATH) != 0 ||
      (!S_ISLNK(info.st_mode) && ::chmod(path_through(file).c_str(), mode) != 0))
    return unless_forbidden(os_error("apply fsGroup to", name));
  return {};
}

}  // namespace

Result<void> give_to_group(const Volume& volume) {
  if (!volume.group || volume.group_change == GroupChange::kNever) return {};
  const auto top = open_file(volume.path, O_PATH | O_DIRECTORY);
  if (!top) return top.error();
  struct stat info{};
  if (::fstat(top->get(), &info) != 0) return os_error("read", volume.path);
  if (volume.group_change == GroupChange::kOnRootMismatch && top_matches(info, *volume.group)) return {};
  return give_tree(*top, volume.path, *volume.group);
}

}  // namespace podkeeper::runtime
