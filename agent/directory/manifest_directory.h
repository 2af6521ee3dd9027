#pragma once

#include "agent/directory/cluster_problems.h"
#include "agent/directory/directory_watch.h"
#include "agent/directory/file_readings.h"
#include "agent/directory/pending_removal.h"
#include "agent/node/node.h"
#include "agent/runners/state_writer.h"
#include "agent/settings/state_dir.h"

namespace podkeeper::agent {

// Keeps a node's declarations in step with the files of a directory, and their last good versions on disk.
class ManifestDirectory {
 public:
  ManifestDirectory(EventLoop& loop, Inotify inotify, Path directory, StateDir state, StateWriter& writer, Node& node,
                    Callback on_change);

  // Whether every file has been read, or found to be gone, once.
  bool scanned() const { return scanned_; }
  std::vector<FileProblem> problems() const;
  std::vector<PendingRemoval> pending_removals() const;
  // Ends the wait for each of these whose removal is pending.
  void remove_now(const std::vector<ObjectKey>& keys);
  // `found` is what the directory's path leads to now.
  void tick(const FileIdentity& found);

  // What is for the coordinator, if that has changed since it was last taken, or is wanted `anyway`.
  std::optional<api::Directory> take_for_cluster(bool anyway);
  ClusterProblems& cluster_problems() { return cluster_problems_; }

 private:
  void restore();
  void process_changes();
  void take_listing(const Result<ManifestListing>& listing);
  void take_readings(std::vector<FileReading> readings);
  void log_exposure(const FileReading& reading);
  bool may_be_incomplete() const;
  void settle(Instant now);
  std::vector<ObjectKey> vanishing_objects() const;
  void publish();
  std::optional<PendingRemoval> pending_removal(const Catalog::Leaving& leaving) const;
  Path record_path(const std::string& name) const;

  Path directory_;
  StateDir state_;
  StateWriter& writer_;
  Node& node_;
  Callback on_change_;
  Catalog catalog_;
  ClusterProblems cluster_problems_{catalog_, directory_};
  DirectoryWatch watch_;
  std::set<std::string> parsed_;  // By this process: a restored file has no diagnostics until it is.
  std::map<std::string, manifests::Diagnostics> logged_;
  std::set<ObjectKey> vanishing_pods_;  // As the node was last told.
  std::set<std::string> secret_files_;
  std::set<std::string> logged_as_exposed_;
  std::string listing_error_;
  bool cluster_is_behind_ = true;
  bool busy_ = false;
  bool scanned_ = false;
  std::optional<Instant> scan_ends_;
  std::optional<Instant> next_removal_;
  // From then on, a file that is missing has been so for the whole delay, even if there is no record of it.
  std::optional<Instant> complete_at_;
  bool is_complete_ = false;
  FdWatch events_;
  Timer timer_;
  Worker reader_;
};

}  // namespace podkeeper::agent
