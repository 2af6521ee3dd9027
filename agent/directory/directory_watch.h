#pragma once

#include <map>

#include "base/agenda.h"
#include "base/loop/inotify.h"

namespace podkeeper::agent {

// How long a missing file is waited for: editors and git unlink a file before they write its successor.
inline constexpr Duration kVanishDelay = 200ms;

bool is_manifest_name(std::string_view name);

using FileIdentity = std::pair<dev_t, ino_t>;
// It blocks for as long as the file system does.
FileIdentity identity_of(const Path& path);

// Sorted paths, relative to the directory.
struct ManifestListing {
  std::vector<std::string> files;
  std::vector<std::string> folders;
};
// It enters no folder whose name starts with a dot, and no link to a folder.
Result<ManifestListing> list_manifests(const Path& directory, bool is_recursive);

// Says when each manifest of a directory is worth reading: once it is written, and not while it is being written.
// It also watches every step of the way to the directory and to the target of each link, since any may be replaced.
class DirectoryWatch {
 public:
  DirectoryWatch(Inotify inotify, Path directory, bool is_recursive)
      : inotify_{std::move(inotify)}, directory_{std::move(directory)}, is_recursive_{is_recursive} {}

  int fd() const { return inotify_.fd(); }
  void read_events(Instant now);

  // True at first, after events were lost, and after the directory was replaced.
  bool needs_listing() const { return needs_listing_; }
  // To be called just before the listing is made. If the path leads to another directory now, as when a link has been
  // switched to the next checkout, all that was known of the old one's files is dropped.
  void watch_directory();
  // To be called after a listing or a reading, with what the path led to by then. False if the result must be dropped,
  // since it may be of two directories, or of one that is being deleted. A listing is then needed.
  bool confirm_directory(const FileIdentity& found);
  // To be called with each listing. A folder that is new calls for another, since it was listed before it was watched.
  void watch_folders(const std::vector<std::string>& folders);
  // Catches what inotify does not report, such as a mount on the directory.
  void check_directory(const FileIdentity& found);
  // To be called just before the file is read.
  void watch_link(const std::string& name);

  // Does nothing if the file is due already.
  void schedule(const std::string& name, Instant time);
  bool is_scheduled(const std::string& name) const { return due_.contains(name); }
  // Whether it is due again for more than a change of mode or of link count. Deleting an old checkout changes the
  // count of each file that the new one shares with it.
  bool has_new_content(const std::string& name) const { return with_new_content_.contains(name); }
  const std::set<std::string>& being_written() const { return being_written_; }
  std::optional<Instant> next_due() const { return due_.next(); }
  std::vector<std::string> take_due(Instant now);
  // The scheduled files that were last seen to disappear.
  const std::set<std::string>& vanished() const { return vanished_; }
  void mark_vanished(const std::string& name, Instant now);

 private:
  struct Interest {
    int watch;
    std::string child;  // Empty for events about the watched file itself.

    auto operator<=>(const Interest&) const = default;
  };

  void handle(const std::string& name, const Inotify::Event& event, Instant now);
  void handle_entry(const std::string& folder, const Inotify::Event& event, Instant now);
  void release(int watch);
  void forget_files();
  void follow(const std::string& owner, const Path& start, const Path& path);
  void add_interest(const std::string& owner, const Path& path, std::uint32_t mask, const std::string& child);

  Inotify inotify_;
  Path directory_;
  bool is_recursive_;
  Path resolved_;
  FileIdentity identity_;
  int directory_watch_ = -1;
  std::map<int, std::string> folders_;  // By watch, each with a slash at its end.
  bool has_unwatched_folder_ = false;
  bool needs_listing_ = true;
  // An owner is the name of a link, or empty for the directory.
  std::map<std::string, std::set<Interest>> interests_;
  std::map<Interest, std::set<std::string>> owners_;
  Agenda due_;
  std::set<std::string> with_new_content_;
  std::set<std::string> being_written_;
  std::set<std::string> vanished_;
};

}  // namespace podkeeper::agent
