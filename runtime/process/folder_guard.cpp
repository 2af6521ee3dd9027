#include "runtime/process/folder_guard.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include <algorithm>
#include <memory>
#include <tuple>

#include "base/os/host.h"
#include "runtime/process/mount_points.h"
#include "runtime/protocol/wire.h"

namespace podkeeper::runtime {
namespace {

constexpr const char* kUsedMark = "trusted.podkeeper.used";
// A user puts this file into a folder to say that it is the right one.
constexpr const char* kAcceptFile = ".podkeeper-accept";
constexpr std::size_t kMostOwners = 64;

struct FolderRecord {
  std::string folder;  // For people to read.
  std::string mount_point = "/";
  std::string boot_id;  // Only if it was in memory, where nothing is expected to outlast a boot.
  std::vector<std::string> owners;

  bool operator==(const FolderRecord&) const = default;

  static void fields(auto& self, auto visit) {
    visit("folder", self.folder);
    visit("mountPoint", self.mount_point);
    visit("bootId", self.boot_id);
    visit("owner", self.owners);
  }
};

enum class Content : std::uint8_t { kMissing, kEmpty, kSomething };

bool is_expired(const FolderRecord& record) { return !record.boot_id.empty() && record.boot_id != boot_id(); }

// One that is missing or damaged reads as that of a folder which was never used.
FolderRecord read_record(const FolderGuard& guard) {
  FolderRecord record;
  return from_wire(read_file(guard.record).value_or(""), record) ? record : FolderRecord{};
}

bool is_mount_point(const Path& path) {
  struct statx info{};
  return ::statx(AT_FDCWD, path.c_str(), 0, 0, &info) == 0 && (info.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

Path mount_point_of(const Path& path) {
  std::error_code unknown;
  Path place = std::filesystem::canonical(path, unknown);
  while (place.has_relative_path() && !is_mount_point(place)) place = place.parent_path();
  return unknown ? "/" : place;
}

Result<Content> content_of(const Path& folder) {
  std::error_code failed;
  std::filesystem::directory_iterator entry{folder, failed};
  if (failed.value() == ENOENT || is_placeholder(folder)) return Content::kMissing;
  if (failed.value() == ENOTDIR) return Content::kSomething;
  // Every new ext4 file system has this one.
  if (!failed && entry != end(entry) && entry->path().filename() == "lost+found") entry.increment(failed);
  if (failed) return os_error("read", folder, failed.value());
  return entry == end(entry) ? Content::kEmpty : Content::kSomething;
}

// A file system that cannot hold the mark, such as NFS, is no root disk: something is mounted there.
bool has_used_mark(const Path& folder) {
  return ::getxattr(folder.c_str(), kUsedMark, nullptr, 0) >= 0 || errno == ENOTSUP;
}

// Where the host mounts a disk at boot, and which file says so.
std::vector<std::pair<std::string, std::string>> boot_mounts() {
  std::vector<std::pair<std::string, std::string>> mounts;
  const std::unique_ptr<FILE, int (*)(FILE*)> table{::setmntent("/etc/fstab", "re"), ::endmntent};
  while (const mntent* entry = table ? ::getmntent(table.get()) : nullptr) {
    if (::hasmntopt(entry, MNTOPT_NOAUTO) == nullptr) mounts.emplace_back(entry->mnt_dir, "/etc/fstab");
  }
  // A mount unit is enabled by a link in a folder such as local-fs.target.wants.
  const Path units = "/etc/systemd/system";
  for (const std::string& folder : list_directory(units).value_or({})) {
    if (!folder.ends_with(".target.wants") && !folder.ends_with(".target.requires")) continue;
    for (const std::string& unit : list_directory(units / folder).value_or({})) {
      const std::string text = unit.ends_with(".mount") ? read_file(units / folder / unit).value_or("") : "";
      for (const std::string_view line : split(text, '\n')) {
        if (trim(line.substr(0, line.find('='))) == "Where")
          mounts.emplace_back(trim(line.substr(line.find('=') + 1)), unit);
      }
    }
  }
  return mounts;
}

// The message if a disk that should be mounted around the folder is not; otherwise empty.
std::string missing_boot_mount(const std::string& folder) {
  std::error_code unknown;
  const std::string real = std::filesystem::weakly_canonical(folder, unknown);
  for (const auto& [place, source] : boot_mounts()) {
    const Mount mount{.target = (Path{place} / "").lexically_normal().parent_path()};
    if (mount.target.starts_with('/') && (mount.holds(folder) || mount.holds(real)) && !is_mount_point(mount.target))
      return "is on a disk that " + source + " has at " + mount.target + ", which is not mounted";
  }
  return "";
}

// A hostPath with no type is made if it is missing, so a typo in its path would start the pod beside its data.
Result<void> check_path_is_unchanged(const FolderGuard& guard) {
  const std::string last = read_file(guard.last_folder_file).value_or("");
  if (last.empty() || last == guard.folder || content_of(last).value_or(Content::kSomething) != Content::kSomething)
    return {};
  return Error{guard.folder + " does not exist, and this StatefulSet's files are in " + last +
               "; correct the path or, to start with no data, create the folder"};
}

// Why the data may be elsewhere; or nothing.
std::string reason_to_refuse(const FolderGuard& guard, Content content) {
  const FolderRecord record = read_record(guard);
  if (is_expired(record)) return "";
  const bool has_files = content == Content::kSomething;
  if (record.mount_point != "/" && !(has_files && guard.owner.empty()) && !is_mount_point(record.mount_point))
    return "was on a disk at " + record.mount_point + ", which is not mounted";
  if (has_files || (content == Content::kEmpty && has_used_mark(guard.folder))) return "";
  if (std::string missing = missing_boot_mount(guard.folder); !missing.empty()) return missing;
  if (!guard.was_used && std::ranges::count(record.owners, guard.owner) == 0) return "";
  if (content == Content::kMissing) return "has been used, and is missing";
  // It may have been used before this node kept records, and a disk is mounted there.
  if (record.folder.empty() && is_mount_point(guard.folder)) return "";
  return "is empty, and is not the folder that was used before";
}

}  // namespace

Result<void> check_folder(const FolderGuard& guard, unsigned file_type) {
  const auto content = content_of(guard.folder);
  if (!content) return content.error();
  const Path accept_file = Path{guard.folder} / kAcceptFile;
  std::error_code absent;
  if (path_exists(accept_file) || std::filesystem::is_other(guard.folder, absent) ||
      std::filesystem::is_regular_file(guard.folder, absent))
    return {};
  const std::string reason = reason_to_refuse(guard, *content);
  if (reason.empty())
    return *content == Content::kMissing && file_type == 0 ? check_path_is_unchanged(guard) : Result<void>{};
  const std::string remedy = file_type == S_IFREG ? guard.folder : accept_file.native();
  return Error{guard.folder + " " + reason + "; mount the disk or, to go on with what is there now, create the file " +
               remedy};
}

void remember_folder(const FolderGuard& guard) {
  struct statfs disk{};
  if (::statfs(guard.folder.c_str(), &disk) != 0) return;
  const bool is_accepted = ::unlink((Path{guard.folder} / kAcceptFile).c_str()) == 0;
  // The mark comes before the record, which would make another pod refuse a folder that lacks it.
  if (is_accepted || !guard.owner.empty()) ::setxattr(guard.folder.c_str(), kUsedMark, "", 0, XATTR_CREATE);
  const std::string mount_point = mount_point_of(guard.folder);
  if (guard.owner.empty() && mount_point == "/" && !is_accepted) return;

  const Path records = Path{guard.record}.parent_path();
  const auto lock = make_directories(records) ? open_file(records, O_RDONLY | O_DIRECTORY) : Error{};
  if (!lock || ::flock(lock->get(), LOCK_EX) != 0) return;
  if (!guard.last_folder_file.empty() && read_file(guard.last_folder_file).value_or("") != guard.folder)
    std::ignore = write_durably(guard.last_folder_file, guard.folder);
  const FolderRecord old = read_record(guard);
  FolderRecord record{guard.folder, mount_point, disk.f_type == TMPFS_MAGIC ? boot_id() : "", old.owners};
  // A pod that keeps no data there must not erase what protects those that do.
  if (guard.owner.empty() && !is_accepted && !is_expired(old) && !is_mount_point(old.mount_point)) return;
  if (!guard.owner.empty() && std::ranges::count(record.owners, guard.owner) == 0) record.owners.push_back(guard.owner);
  if (record.owners.size() > kMostOwners) record.owners.erase(record.owners.begin());
  if (record != old) std::ignore = write_durably(guard.record, to_wire(record));
}

}  // namespace podkeeper::runtime
