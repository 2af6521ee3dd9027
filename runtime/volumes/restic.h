#pragma once

#include "base/json.h"
#include "runtime/process/tool.h"

namespace podkeeper::runtime {

// The variables of a file in the form that systemd's EnvironmentFile= and a shell's `source` have in common.
Result<std::vector<std::string>> parse_environment_file(std::string_view text, const std::string& name);

// A restic repository. Every call blocks.
class Repository {
 public:
  struct Access {
    std::string location;
    Path password_file;
    Path environment_file;  // May be empty.
    Path cache;             // It also remembers which repositories have existed.
  };

  struct Snapshot {
    std::string id;  // The short one.
    std::string time;
    std::vector<std::string> tags;
  };

  // With `may_create`, a repository that this machine has never seen is made if it is missing. One that it has seen is
  // not: its disk may not be mounted.
  static Result<Repository> open(const Access& access, bool may_create);

  // These two return the id of the new snapshot. The first saves the folder's entries at the snapshot's top.
  Result<std::string> back_up(const Path& folder, const std::vector<std::string>& tags) const;
  Result<std::string> back_up_text(const std::string& name, std::string text,
                                   const std::vector<std::string>& tags) const;
  // Oldest first.
  Result<std::vector<Snapshot>> snapshots() const;
  Result<TreeSize> size_of(const std::string& id) const;
  // Writes one entry of the snapshot's top into the folder.
  Result<void> restore(const std::string& id, const std::string& entry, const Path& folder,
                       const Supervisor& supervise) const;
  // Of the snapshots with that tag, and for each set of tags apart, deletes those that the flags do not keep.
  Result<void> forget(const std::string& tag, const std::vector<std::string>& keep_flags) const;

  // Each restic gets this descriptor, and so keeps its lock held.
  int kept_open = -1;

 private:
  explicit Repository(std::vector<std::string> environment) : environment_{std::move(environment)} {}

  Tool command(std::vector<std::string> words) const;

  std::vector<std::string> environment_;
};

}  // namespace podkeeper::runtime
