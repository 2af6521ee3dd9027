#pragma once

#include "agent/settings/state_dir.h"

namespace podkeeper::cli {

struct UnreadFolders {
  std::string problem;
  std::string remedy;
};

// The subfolders of the running agent's manifest directory that hold manifests which it does not read. The agent
// itself does not know: it watches only what it reads.
std::vector<UnreadFolders> find_unread_folders(const Path& directory, const agent::StateDir& state);

}  // namespace podkeeper::cli
