#include "agent/directory/directory_watch.h"

#include <sys/inotify.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>

namespace podkeeper::agent {
namespace {

constexpr std::uint32_t kSelfEvents = IN_MOVE_SELF | IN_DELETE_SELF;
constexpr std::uint32_t kContentEvents = IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB;
constexpr std::uint32_t kEntryEvents = IN_CREATE | IN_MOVED_TO | IN_MOVED_FROM | IN_DELETE;
constexpr std::uint32_t kFolderEvents = kEntryEvents | kContentEvents | IN_ONLYDIR | IN_EXCL_UNLINK;
// How long after its last write a file is read, if its writer never closes it.
constexpr Duration kOpenWriterDelay = 10s;
// The same after the inotify queue has overflowed, since the close may be among the lost events.
constexpr Duration kLostCloseDelay = 1s;
constexpr int kMostLinks = 40;

bool is_link(const Path& path) {
  struct stat info{};
  return ::lstat(path.c_str(), &info) == 0 && (S_ISLNK(info.st_mode) || info.st_nlink > 1);
}

}  // namespace

FileIdentity identity_of(const Path& path) {
  struct stat info{};
  ::stat(path.c_str(), &info);
  return {info.st_dev, info.st_ino};
}

bool is_manifest_name(std::string_view name) {
  return !name.starts_with('.') && (name.ends_with(".yaml") || name.ends_with(".yml") || name.ends_with(".json"));
}

Result<ManifestListing> list_manifests(const Path& directory, bool is_recursive) {
  ManifestListing listing;
  for (std::deque<Path> unread{Path{}}; !unread.empty(); unread.pop_front()) {
    const Path folder = unread.front();
    const auto names = list_directory(folder.empty() ? directory : directory / folder);
    if (!names && !folder.empty() && names.error().is_errno(ENOENT)) continue;
    if (!names) return names.error();
    for (const std::string& name : *names) {
      std::error_code gone;
      if (is_recursive && !name.starts_with('.') && is_directory(symlink_status(directory / folder / name, gone))) {
        listing.folders.push_back(unread.emplace_back(folder / name));
      } else if (is_manifest_name(name)) {
        listing.files.push_back(folder / name);
      }
    }
  }
  std::ranges::sort(listing.files);
  std::ranges::sort(listing.folders);
  return listing;
}

void DirectoryWatch::read_events(Instant now) {
  for (const Inotify::Event& event : inotify_.drain()) {
    if ((event.mask & IN_Q_OVERFLOW) != 0) {
      needs_listing_ = true;
      for (const std::string& name : being_written_) due_.set(name, now + kLostCloseDelay);
      continue;
    }
    if (event.watch == directory_watch_) handle_entry("", event, now);
    if (const auto folder = folders_.find(event.watch); folder != folders_.end())
      handle_entry(folder->second, event, now);
    const auto owners = owners_.find({event.watch, event.name});
    if (owners == owners_.end()) continue;
    for (const std::string& owner : owners->second) {
      if (owner.empty()) {
        needs_listing_ = true;
      } else {
        handle(owner, event, now);
      }
    }
  }
}

void DirectoryWatch::handle_entry(const std::string& folder, const Inotify::Event& event, Instant now) {
  if (is_recursive_ && (event.mask & IN_ISDIR) != 0) {
    needs_listing_ = needs_listing_ || !event.name.starts_with('.');
  } else if (is_manifest_name(event.name)) {
    handle(folder + event.name, event, now);
  }
}

void DirectoryWatch::handle(const std::string& name, const Inotify::Event& event, Instant now) {
  const auto any = [&](std::uint32_t mask) { return (event.mask & mask) != 0; };
  if (!any(IN_ATTRIB)) with_new_content_.insert(name);
  if (any(IN_ATTRIB | IN_IGNORED | kSelfEvents)) return schedule(name, now);
  being_written_.erase(name);
  vanished_.erase(name);
  if (any(IN_DELETE | IN_MOVED_FROM)) {
    vanished_.insert(name);
    due_.set(name, now + kVanishDelay);
  } else if (any(IN_MODIFY)) {
    being_written_.insert(name);
    due_.set(name, now + kOpenWriterDelay);
  } else if (any(IN_CREATE) && !is_link(directory_ / name)) {
    due_.set(name, now + kVanishDelay);
  } else {
    due_.set(name, now);
  }
}

void DirectoryWatch::watch_directory() {
  needs_listing_ = false;
  follow("", "/", directory_);
  std::error_code missing;
  const std::pair before{resolved_, identity_};
  resolved_ = std::filesystem::canonical(directory_, missing);
  identity_ = identity_of(directory_);
  if (before != std::pair{resolved_, identity_}) forget_files();
  directory_watch_ = inotify_.add(directory_, kFolderEvents).value_or(-1);
}

// Events from an old checkout would otherwise have the new one's files read at different times.
void DirectoryWatch::forget_files() {
  watch_folders({});
  for (auto link = interests_.upper_bound(""); link != interests_.end(); link = interests_.upper_bound(""))
    follow(std::string{link->first}, resolved_, {});
  take_due(Instant::max());
}

bool DirectoryWatch::confirm_directory(const FileIdentity& found) {
  needs_listing_ = needs_listing_ || found != identity_;
  return !needs_listing_;
}

void DirectoryWatch::watch_folders(const std::vector<std::string>& folders) {
  const auto before = std::exchange(folders_, {});
  has_unwatched_folder_ = false;
  for (const std::string& folder : folders) {
    const auto watch = inotify_.add(directory_ / folder, kFolderEvents | IN_DONT_FOLLOW);
    has_unwatched_folder_ = has_unwatched_folder_ || !watch;
    if (!watch) continue;
    folders_[*watch] = folder + "/";
    needs_listing_ = needs_listing_ || !before.contains(*watch);
  }
  for (const auto& [watch, folder] : before) release(watch);
}

// The kernel has one watch for a file, however many reasons we have for it.
void DirectoryWatch::release(int watch) {
  const auto other = owners_.lower_bound({watch, ""});
  if (!folders_.contains(watch) && (other == owners_.end() || other->first.watch != watch)) inotify_.remove(watch);
}

void DirectoryWatch::check_directory(const FileIdentity& found) {
  // Without a watch, because the user's watches have run out, this is all that notices a change.
  if (found != identity_ || (directory_watch_ < 0 && !resolved_.empty()) || has_unwatched_folder_)
    needs_listing_ = true;
}

void DirectoryWatch::watch_link(const std::string& name) {
  if (is_link(directory_ / name)) return follow(name, resolved_, name);
  if (interests_.contains(name)) follow(name, resolved_, {});
}

// Walks the path as the kernel would. Each step is watched for its own end, which is rare, rather than through its
// parent, where unrelated files come and go; only a step that is missing needs its parent.
void DirectoryWatch::follow(const std::string& owner, const Path& start, const Path& path) {
  const std::set<Interest> before = std::exchange(interests_[owner], {});
  std::deque<Path> steps{path.begin(), path.end()};
  Path at = start;
  for (int links = 0; !steps.empty() && links < kMostLinks;) {
    const Path step = steps.front();
    steps.pop_front();
    if (step.empty() || step == "." || step == ".." || step == "/") {
      at = step == ".." ? at.parent_path() : (step == "/" ? step : at);
      continue;
    }
    const Path next = at / step;
    // A removed directory reports its end only once it is nobody's working directory, so the last step has both.
    if (!path_exists(next) || (owner.empty() && steps.empty())) add_interest(owner, at, kEntryEvents, step);
    struct stat info{};
    if (::lstat(next.c_str(), &info) != 0) break;
    add_interest(owner, next, IN_DONT_FOLLOW | kSelfEvents | (S_ISDIR(info.st_mode) ? 0 : kContentEvents), "");
    if (S_ISLNK(info.st_mode)) {
      std::error_code gone;
      const Path target = std::filesystem::read_symlink(next, gone);
      steps.insert(steps.begin(), target.begin(), target.end());
      ++links;
    } else {
      at = next;
    }
  }

  for (const Interest& old : before) {
    if (interests_[owner].contains(old)) continue;
    owners_[old].erase(owner);
    if (owners_[old].empty()) owners_.erase(old);
    release(old.watch);
  }
  if (interests_[owner].empty()) interests_.erase(owner);
}

void DirectoryWatch::add_interest(const std::string& owner, const Path& path, std::uint32_t mask,
                                  const std::string& child) {
  const auto watch = inotify_.add(path, mask);
  if (!watch) return;
  interests_[owner].insert({*watch, child});
  owners_[{*watch, child}].insert(owner);
}

void DirectoryWatch::schedule(const std::string& name, Instant time) {
  if (!due_.contains(name)) due_.set(name, time);
}

void DirectoryWatch::mark_vanished(const std::string& name, Instant now) {
  if (!due_.contains(name)) handle(name, {.mask = IN_DELETE}, now);
}

std::vector<std::string> DirectoryWatch::take_due(Instant now) {
  std::vector<std::string> names = due_.take_due(now);
  for (const std::string& name : names) {
    for (auto* known : {&with_new_content_, &being_written_, &vanished_}) known->erase(name);
  }
  return names;
}

}  // namespace podkeeper::agent
