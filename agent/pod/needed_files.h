// What an edited pod needs of the machine's files. It is looked for before the running version is stopped.
#pragma once

#include "base/os/files.h"

namespace podkeeper::agent {

struct NeededHostPath {
  std::string volume;
  std::string path;
  unsigned file_type = 0;  // S_IFDIR and so on; 0 for any.
  bool may_be_made = false;

  bool operator==(const NeededHostPath&) const = default;
};

// A place where the container sees a volume.
struct MountedPlace {
  std::string target;
  std::string source;  // On the host. Empty if what it will hold cannot be known yet.

  bool operator==(const MountedPlace&) const = default;
};

struct NeededProgram {
  std::string container;
  std::string root;  // The host's, or the files of its image.
  std::vector<MountedPlace> mounts;
  std::string working_dir;
  bool makes_working_dir = false;
  std::string program;
  std::string search_path;
  bool is_secret = false;  // A variable has put a secret into one of those two, so no message may name them.

  bool operator==(const NeededProgram&) const = default;
};

struct NeededFiles {
  std::vector<NeededHostPath> host_paths;
  std::vector<NeededProgram> programs;

  bool operator==(const NeededFiles&) const = default;
};

// Says what is missing, or nothing. What cannot be checked counts as present. It blocks.
std::string find_missing(const NeededFiles& needed);

}  // namespace podkeeper::agent
