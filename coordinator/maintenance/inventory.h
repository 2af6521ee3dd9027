// Tells which of the folders on the nodes are claims' files, and which are left over.
#pragma once

#include "coordinator/model/maintenance.h"

namespace podkeeper::coordinator {

// Absent if the folder is in use, or is none of ours.
std::optional<api::Leftover> leftover_at(const std::string& node, const api::FolderSize& found, const Cluster& cluster);

// The folders outside the built-in roots that the node is to measure.
std::vector<std::string> own_paths_on(const std::string& node, const Cluster& cluster);

// From what each node has answered.
api::Inventory inventory_of(const std::map<std::string, std::vector<api::FolderSize>>& found, const Cluster& cluster);

}  // namespace podkeeper::coordinator
