#pragma once

#include <functional>

#include "agent/catalog.h"
#include "agent/directory_watch.h"
#include "agent/node.h"
#include "agent/state_dir.h"
#include "agent/state_writer.h"

namespace podkeeper::agent {

struct FileProblem {
  std::string file;
  manifests::Diagnostic diagnostic;

  static void fields(auto& self, auto visit) {
    visit("file", self.file);
    visit("diagnostic", self.diagnostic);
  }
};

// Keeps a node's declarations in step with the files of a directory, and their last good versions on disk.
class ManifestDirectory {
 public:
  ManifestDirectory(EventLoop& loop, Inotify inotify, Path directory, StateDir state, StateWriter& writer, Node& node,
                    Callback on_change);

  // Whether every file has been read, or found to be gone, once.
  bool scanned() const { return scanned_; }
  std::vector<FileProblem> problems() const;
  void tick();

 private:
  struct Reading {
    std::string name;
    std::string known_digest;
    bool gone = false;
    std::string digest;
    std::optional<manifests::ManifestFile> content;  // Absent if nothing is to change.
  };

  static Reading read(const Path& directory, Reading reading);

  void restore();
  void pump();
  void take_listing(const Result<std::vector<std::string>>& listing);
  void take_reading(Reading reading);
  void publish();
  Path record_path(const std::string& name) const;

  Path directory_;
  StateDir state_;
  StateWriter& writer_;
  Node& node_;
  Callback on_change_;
  Catalog catalog_;
  DirectoryWatch watch_;
  std::set<std::string> parsed_;  // By this process: a restored file has no diagnostics until it is.
  std::map<std::string, manifests::Diagnostics> logged_;
  std::string listing_error_;
  bool busy_ = false;
  bool scanned_ = false;
  std::optional<Instant> scan_ends_;
  FdWatch events_;
  Timer timer_;
  Worker reader_;
};

}  // namespace podkeeper::agent
