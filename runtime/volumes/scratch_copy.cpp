#include "runtime/volumes/scratch_copy.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <cstring>

#include "base/os/host.h"

namespace podkeeper::runtime {
namespace {

constexpr std::string_view kComplete = "complete";
constexpr std::string_view kNoFolder = "no folder";
// No program gives a file this mtime.
constexpr timespec kSpoiledTime{1, 1};

using Versions = std::vector<std::int64_t>;

std::string settled_versions_of(const Listing& source) {
  Versions versions;
  for (const ListedFile& file : source.files) {
    if (file.is_settled) versions.push_back(file.version);
  }
  std::ranges::sort(versions);
  return {reinterpret_cast<const char*>(versions.data()), versions.size() * sizeof(std::int64_t)};
}

// rsync then compares the file's content. It writes in place, which would also change a file that used to be a hard
// link to this one, so such a file is removed instead. The path is another machine's, and leads nowhere but into the
// copy.
Result<void> spoil(const UniqueFd& copy, const Path& path) {
  const UniqueFd parent =
      open_resolved(copy.get(), "." / path.parent_path(), O_PATH | O_DIRECTORY, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
  const Path name = path.filename();
  struct stat info{};
  if (!parent || ::fstatat(parent.get(), name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0)
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? Result<void>{} : os_error("find the copy of", path);
  if (!S_ISREG(info.st_mode)) return {};
  const std::array times{kSpoiledTime, kSpoiledTime};
  const int outcome = info.st_nlink > 1 ? ::unlinkat(parent.get(), name.c_str(), 0)
                                        : ::utimensat(parent.get(), name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
  return outcome == 0 ? Result<void>{} : os_error("mark the copy of", path);
}

Result<void> rename_durably(const Path& from, const Path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) return os_error("rename", from);
  const auto parent = open_file(to.parent_path(), O_RDONLY | O_DIRECTORY);
  if (!parent) return parent.error();
  return ::fsync(parent->get()) == 0 ? Result<void>{} : os_error("sync", to.parent_path());
}

// Unlike path_exists(), it takes no error of the disk for an absence.
Result<bool> is_there(const Path& path) {
  struct stat info{};
  if (::lstat(path.c_str(), &info) == 0) return true;
  return errno == ENOENT ? Result<bool>{false} : os_error("find", path);
}

}  // namespace

Result<void> ScratchCopy::begin_afresh() const {
  for (const Path& path : {mark(), listing(), folder()}) {
    Result<void> done = remove_tree(path);
    if (done) done = make_directories(path.parent_path());
    if (!done) return done;
  }
  return {};
}

Result<void> ScratchCopy::begin_pass(const Listing& source) const {
  // After a power cut, a file that was not synced may have its size and its mtime, and not its content.
  const std::string last = read_file(mark()).value_or("");
  const auto stored = last == kComplete || last == boot_id() ? read_file(listing()) : Error{};
  Result<void> done = stored ? Result<void>{} : begin_afresh();
  if (done && !stored) done = make_directories(folder());
  if (done && !stored) done = write_durably(listing(), settled_versions_of(source));
  if (done) done = write_durably(mark(), boot_id());
  if (!done || !stored) return done;

  Versions unchanged(stored->size() / sizeof(std::int64_t));
  if (!unchanged.empty()) std::memcpy(unchanged.data(), stored->data(), unchanged.size() * sizeof(std::int64_t));
  const auto copy = open_file(folder(), O_PATH | O_DIRECTORY);
  if (!copy) return copy.error();
  for (const ListedFile& file : source.files) {
    if (std::ranges::binary_search(unchanged, file.version)) continue;
    if (auto spoiled = spoil(*copy, file.path); !spoiled) return spoiled;
  }
  return {};
}

Result<void> ScratchCopy::complete() const {
  const auto synced = sync_file_system(scratch_);
  const auto has_folder = synced ? is_there(folder()) : synced.error();
  return has_folder ? write_durably(mark(), *has_folder ? kComplete : kNoFolder) : has_folder.error();
}

Result<void> ScratchCopy::install(const Path& target, const std::string& suffix) const {
  const std::string state = read_file(mark()).value_or("");
  if (state == kNoFolder) return {};
  if (state != kComplete) return Error{"the copy in " + scratch_.native() + " is not complete"};
  const auto is_waiting = is_there(folder());
  if (!is_waiting) return is_waiting.error();
  // An earlier try may have died between its rename and its sync.
  if (!*is_waiting) return sync_file_system(scratch_);
  const auto vacated = set_aside(target, suffix);
  return vacated ? rename_durably(folder(), target) : vacated;
}

Result<void> ScratchCopy::uninstall(const Path& target, const std::string& suffix) const {
  const auto state = read_file(mark());
  if (!state && !state.error().is_errno(ENOENT)) return state.error();
  if (state.value_or("") != kComplete) return {};
  const Path replaced = target.native() + "." + suffix;
  const auto is_waiting = is_there(folder());
  const auto was_replaced = is_waiting ? is_there(replaced) : is_waiting;
  if (!was_replaced) return was_replaced.error();
  const auto vacated = *is_waiting ? Result<void>{} : rename_durably(target, folder());
  return vacated && *was_replaced ? rename_durably(replaced, target) : vacated;
}

Result<void> set_aside(const Path& folder, const std::string& suffix) {
  const auto exists = is_there(folder);
  if (!exists) return exists.error();
  return *exists ? rename_durably(folder, folder.native() + "." + suffix) : Result<void>{};
}

}  // namespace podkeeper::runtime
