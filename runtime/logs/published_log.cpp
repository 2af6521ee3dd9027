#include "runtime/logs/published_log.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <map>
#include <set>
#include <tuple>

#include "base/text.h"
#include "runtime/logs/log_files.h"

namespace podkeeper::runtime {
namespace {

constexpr const char* kOwnerLink = ".podkeeper";
constexpr mode_t kPublishedFolderMode = 0755;

// Empty unless the path is a symbolic link.
Path target_of(const Path& link) {
  std::error_code ignored;
  return std::filesystem::read_symlink(link, ignored);
}

Result<void> claim_pod_folder(const Path& folder, const Path& owner) {
  if (auto made = make_directories(folder, kPublishedFolderMode); !made) return made;
  if (target_of(folder / kOwnerLink) == owner) return {};
  const auto names = list_directory(folder);
  if (!names) return names.error();
  if (!names->empty()) return Error{folder.native() + " belongs to a kubelet or to another node"};
  if (::symlink(owner.c_str(), (folder / kOwnerLink).c_str()) != 0) return os_error("create", folder / kOwnerLink);
  return {};
}

// 20260102-030405
std::string rotation_suffix(WallTime time) {
  std::string text = format_rfc3339(time);
  std::erase_if(text, [](char letter) { return letter == '-' || letter == ':' || letter == 'Z'; });
  std::ranges::replace(text, 'T', '-');
  return text;
}

bool was_written_within(const Path& file, Duration period) {
  struct stat info{};
  if (::lstat(file.c_str(), &info) != 0) return false;
  // The wall clock may have been set back.
  return std::chrono::abs(wall_now() - WallTime{std::chrono::seconds{info.st_mtim.tv_sec}}) < period;
}

bool is_missing(const Path& path) { return !path_exists(path) && errno == ENOENT; }

// The published files of each run that the container's own log no longer has.
std::map<std::int64_t, std::vector<Path>> runs_left_over(const Path& published, const Path& own) {
  std::map<std::int64_t, std::vector<Path>> runs;
  for (const std::string& name : list_directory(published).value_or({})) {
    if (const auto run = parse_integer(split(name, '.').front())) runs[*run].push_back(published / name);
  }
  // Listed second, since a run's own log is there before it is published.
  const std::vector<LogSegment> segments = list_log_segments(own);
  if (segments.empty() && !is_missing(own)) return {};
  for (const LogSegment& segment : segments) runs.erase(segment.run);
  return runs;
}

}  // namespace

void PublishedLog::begin_segment(const Path& segment) {
  copy_.reset();
  copy_bytes_ = 0;
  note(publish(segment));
}

Result<void> PublishedLog::publish(const Path& segment) {
  const Path folder = options_.published_directory;
  const Path current = folder / (std::to_string(run_) + ".log");
  if (auto claimed = claim_pod_folder(folder.parent_path(), Path{options_.directory}.parent_path()); !claimed)
    return claimed;
  if (auto made = make_directories(folder, kPublishedFolderMode); !made) return made;
  if (auto rotated = rotate(current); !rotated) return rotated;
  if (::link(segment.c_str(), current.c_str()) != 0) {
    auto copy = open_file(current, O_WRONLY | O_CREAT | O_EXCL | O_APPEND, kLogFileMode);
    if (!copy) return copy.error();
    copy_ = std::move(*copy);
  }
  const Path link = options_.published_link;
  if (auto made = make_directories(link.parent_path(), kPublishedFolderMode); !made) return made;
  if (::symlink(current.c_str(), link.c_str()) != 0 && errno != EEXIST) return os_error("create", link);
  return {};
}

Result<void> PublishedLog::rotate(const Path& current) {
  if (is_missing(current)) return {};
  // The name has whole seconds, and two rotations may come in one.
  last_rotation_ = std::max(wall_now(), last_rotation_ + 1s);
  const Path renamed = current.native() + "." + rotation_suffix(last_rotation_);
  if (::rename(current.c_str(), renamed.c_str()) != 0) return os_error("rename", current);
  rotated_.push_back(renamed);
  for (; std::ssize(rotated_) >= options_.max_files; rotated_.pop_front()) ::unlink(rotated_.front().c_str());
  return {};
}

void PublishedLog::append(std::string_view records) {
  if (!copy_) return;
  const auto written = write_all(copy_.get(), options_.published_directory, records);
  if (written) copy_bytes_ += std::ssize(records);
  // Half a record would run into the next one.
  if (!written) std::ignore = ::ftruncate(copy_.get(), copy_bytes_);
  note(written);
}

void PublishedLog::note(const Result<void>& result) {
  if (!result && !std::exchange(has_failed_, true)) problem_ = result.error().message;
}

bool PublishedLogs::sweep(Duration retention) const {
  const auto is_recent = [&](const Path& file) { return was_written_within(file, retention); };
  bool has_recent = false;
  std::set<Path> files;
  std::vector<Path> folders;
  for (const std::string& pod : list_directory(pods).value_or({})) {
    const Path owner = target_of(pods / pod / kOwnerLink);
    if (owner.parent_path() != state_pods) continue;
    bool keeps_folder = !is_missing(owner);
    for (const std::string& container : list_directory(pods / pod).value_or({})) {
      if (container == kOwnerLink) continue;
      for (const auto& [run, paths] : runs_left_over(pods / pod / container, owner / container)) {
        if (std::ranges::any_of(paths, is_recent)) {
          has_recent = keeps_folder = true;
        } else {
          files.insert(paths.begin(), paths.end());
        }
      }
    }
    if (!keeps_folder) folders.push_back(pods / pod);
  }
  if (files.empty() && folders.empty()) return has_recent;

  // In this order, so that a sweep which is cut short leaves what the next one needs to find the rest.
  for (const std::string& name : list_directory(links).value_or({})) {
    const Path target = target_of(links / name);
    if (files.contains(target) || std::ranges::binary_search(folders, target.parent_path().parent_path()))
      ::unlink((links / name).c_str());
  }
  for (const Path& file : files) ::unlink(file.c_str());
  for (const Path& folder : folders) std::ignore = remove_tree(folder);
  return has_recent;
}

}  // namespace podkeeper::runtime
