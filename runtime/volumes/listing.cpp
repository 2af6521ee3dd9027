#include "runtime/volumes/listing.h"

#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <fmt/core.h>

#include "base/text.h"
#include "base/time.h"

namespace podkeeper::runtime {
namespace {

// The coarsest stamps that a file system of ours may have.
constexpr Duration kStampResolution = 1s;
constexpr std::int64_t kBlockSize = 512;

}  // namespace

Result<Listing> list_files(const Path& folder) {
  std::string root = folder / "";
  struct statfs disk{};
  if (::statfs(root.c_str(), &disk) != 0) return os_error("read", folder);
  // On tmpfs a write through mmap never stamps the file.
  const WallTime settled_before = disk.f_type == TMPFS_MAGIC ? WallTime::min() : wall_now() - kStampResolution;
  const std::array<char*, 2> roots{root.data(), nullptr};
  const std::unique_ptr<FTS, int (*)(FTS*)> walk{::fts_open(roots.data(), FTS_PHYSICAL | FTS_NOCHDIR, nullptr),
                                                 ::fts_close};
  if (!walk) return os_error("read", folder);

  Listing listing;
  while (const FTSENT* entry = ::fts_read(walk.get())) {
    const bool has_failed = entry->fts_info == FTS_NS || entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR;
    if (has_failed && entry->fts_errno != ENOENT && entry->fts_errno != ENOTDIR)
      return os_error("read", entry->fts_path, entry->fts_errno);
    if (has_failed || entry->fts_info == FTS_DP) continue;
    const struct stat& info = *entry->fts_statp;
    ++listing.inodes;
    listing.bytes +=
        info.st_blocks * kBlockSize / (S_ISREG(info.st_mode) ? std::max<std::int64_t>(info.st_nlink, 1) : 1);
    if (!S_ISREG(info.st_mode)) continue;
    if (info.st_blocks * kBlockSize < info.st_size) listing.has_holes = true;
    const Duration stamp = info.st_ctim.tv_sec * 1s + info.st_ctim.tv_nsec * 1ns;
    std::string path = entry->fts_path + root.size();
    const std::size_t version = std::hash<std::string>{}(fmt::format("{} {} {}", info.st_ino, stamp.count(), path));
    listing.files.push_back({std::move(path), static_cast<std::int64_t>(version), WallTime{stamp} < settled_before});
  }
  if (errno != 0) return os_error("read", folder);
  return listing;
}

Result<void> sync_file_system(const Path& folder) {
  const auto opened = open_file(folder, O_RDONLY | O_DIRECTORY);
  if (!opened) return opened.error();
  return ::syncfs(opened->get()) == 0 ? Result<void>{} : os_error("sync", folder);
}

}  // namespace podkeeper::runtime
