#include "coordinator/maintenance/inventory.h"

#include "coordinator/maintenance/claims.h"
#include "coordinator/rules/node_health.h"

namespace podkeeper::coordinator {
namespace {

using Place = api::VolumeFolder::Place;
using FoundFolders = std::map<std::string, std::vector<api::FolderSize>>;

// An operator who recovers files may have made a volume of their own from a copy that was left behind.
bool is_in_own_volume(const std::string& folder, const Cluster& cluster) {
  return std::ranges::any_of(cluster.list<Volume>(), [&](const Volume* volume) {
    return folder_of(*volume).place == Place::kOwnPath && std::ranges::count(split(volume->path, '/'), folder) > 0;
  });
}

std::string reason_to_keep_copy(const Volume* volume, const Cluster& cluster) {
  if (const Node* awaited = awaited_since_restore(cluster))
    return "the node " + awaited->key.name + " has not reported since the cluster was restored";
  if (volume == nullptr) return "";
  for (const VolumeJob* job : cluster.list<VolumeJob>()) {
    const api::VolumeJob& state = job->state;
    if (state.operation != api::Operation::kPrune && state.step < api::VolumeJob::Step::kStarting &&
        std::ranges::count(state.folders, volume->key.name, &api::VolumeFolder::volume) > 0)
      return "there is work on its volume";
  }
  const Node* home = cluster.find_node(home_of(*volume));
  if (volume->phase == "Bound" && volume->is_of_local_class && (home == nullptr || home->is_silent()))
    return "it may be the last copy, while the node " + home_of(*volume) + " is away";
  return "";
}

std::optional<std::int64_t> size_of(const api::VolumeFolder& folder, const std::string& home,
                                    const FoundFolders& found) {
  for (const auto& [node, sizes] : found) {
    const auto own = std::ranges::find_if(
        sizes, [&](const api::FolderSize& each) { return each.place == folder.place && each.path == folder.path; });
    if (own != sizes.end() && (home.empty() || node == home)) return own->bytes;
  }
  return std::nullopt;
}

}  // namespace

std::optional<api::Leftover> leftover_at(const std::string& node, const api::FolderSize& found,
                                         const Cluster& cluster) {
  const std::string& path = found.path;
  if (found.place == Place::kOwnPath || path.find('/') != std::string::npos || is_in_own_volume(path, cluster))
    return std::nullopt;
  api::Leftover leftover{node, {.place = found.place, .path = path}, found.bytes, "unfinished"};
  // Another cluster may use the same shared root, so there only the copies of our own volumes count.
  if (path.starts_with(api::kScratchPrefix)) {
    const bool has_job = cluster.find<VolumeJob>("", path.substr(api::kScratchPrefix.size())) != nullptr;
    return has_job || found.place == Place::kSharedRoot ? std::nullopt : std::optional{leftover};
  }
  const auto parts = split(path, '.');
  const auto* volume = cluster.find<Volume>("", leftover.folder.volume = parts.front());
  if (!path.starts_with(api::kVolumePrefix) || (volume == nullptr && found.place == Place::kSharedRoot))
    return std::nullopt;
  leftover.kept_for = reason_to_keep_copy(volume, cluster);
  if (volume != nullptr) leftover.folder.claim = folder_of(*volume).claim;
  if (parts.size() > 1) {
    leftover.origin = split(parts[1], '-').front();
  } else if (volume != nullptr && (found.place == Place::kSharedRoot || node.empty() || home_of(*volume) == node)) {
    if (volume->phase != "Released") return std::nullopt;
    leftover.origin = "released";
  } else {
    // The cluster may have been restored to a time before the volume was made here, or moved here.
    leftover.origin = "unknown";
    leftover.kept_for = "it may be the only copy of its writes; delete it by hand if it is not";
  }
  return leftover;
}

std::vector<std::string> own_paths_on(const std::string& node, const Cluster& cluster) {
  std::vector<std::string> paths;
  for (const Volume* volume : lasting_volumes(cluster)) {
    const api::VolumeFolder folder = folder_of(*volume);
    if (folder.place == Place::kOwnPath && home_of(*volume) == node) paths.push_back(folder.path);
  }
  return paths;
}

api::Inventory inventory_of(const FoundFolders& found, const Cluster& cluster) {
  api::Inventory inventory;
  const Calendar::State calendar = Calendar::state_in(cluster);
  std::set<std::string> missing;
  for (const Volume* volume : lasting_volumes(cluster)) {
    api::ClaimRow row{folder_of(*volume), home_of(*volume)};
    row.bytes = size_of(row.folder, row.node, found);
    if (const BackupRecord* record = calendar.backup_of(row.folder.claim_name())) row.last_backup = record->succeeded;
    if (!row.bytes) missing.insert(volume->key.name);
    inventory.claims.push_back(std::move(row));
  }
  std::set<std::string> shared;
  for (const auto& [node, sizes] : found) {
    for (const api::FolderSize& size : sizes) {
      auto leftover = leftover_at(node, size, cluster);
      if (!leftover || (size.place == Place::kSharedRoot && !shared.insert(size.path).second)) continue;
      if (leftover->kept_for.empty() && missing.contains(leftover->folder.volume))
        leftover->kept_for = "it may be the last copy: the claim's own folder was not found";
      inventory.leftovers.push_back(std::move(*leftover));
    }
  }
  // Of these, only the object is left to delete.
  for (const Volume* volume : cluster.list<Volume>()) {
    const std::string home = home_of(*volume);
    const bool has_no_files =
        cluster.find_node(home) == nullptr || (found.contains(home) && !size_of(folder_of(*volume), home, found));
    if (!volume->is_of_local_class || !volume->deleted_with_pod.empty() || !has_no_files) continue;
    if (auto leftover = leftover_at("", {Place::kLocalRoot, volume->key.name}, cluster))
      inventory.leftovers.push_back(std::move(*leftover));
  }
  return inventory;
}

}  // namespace podkeeper::coordinator
