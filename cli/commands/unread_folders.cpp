#include "cli/commands/unread_folders.h"

#include <fmt/core.h>

#include "agent/directory/directory_watch.h"
#include "agent/settings/settings.h"
#include "base/os/state_file.h"
#include "manifests/objects/manifest_file.h"

namespace podkeeper::cli {
namespace {

namespace fs = std::filesystem;

// Of each subfolder, so that a large tree of other files does not slow every `get` down.
constexpr int kMostEntriesLookedAt = 2000;

// A checkout has other YAML and JSON files too.
bool holds_a_manifest(const Path& folder) {
  std::error_code failed;
  fs::recursive_directory_iterator entry{folder, fs::directory_options::skip_permission_denied, failed};
  for (int count = 0; entry != end(entry) && count < kMostEntriesLookedAt; entry.increment(failed), ++count) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.')) entry.disable_recursion_pending();
    if (!agent::is_manifest_name(name)) continue;
    const std::string text = manifests::read_trusted_file(entry->path()).value_or("");
    if (text.find("apiVersion") != std::string::npos && text.find("kind") != std::string::npos) return true;
  }
  return false;
}

// The settings file may have been edited since the agent read it.
bool agent_reads_subfolders(const agent::StateDir& state) {
  const json::value stored = read_state_file(state.last_good_settings()).value_or({});
  return agent::parse_settings(JsonView{stored}["text"].string()).settings.recursive_manifests;
}

}  // namespace

std::vector<UnreadFolders> find_unread_folders(const Path& directory, const agent::StateDir& state) {
  std::vector<std::string> folders;
  std::vector<std::string> links;
  for (const std::string& name : list_directory(directory).value_or({})) {
    std::error_code gone;
    if (name.starts_with('.') || !fs::is_directory(directory / name, gone) || !holds_a_manifest(directory / name))
      continue;
    (fs::is_symlink(directory / name, gone) ? links : folders).push_back(name);
  }
  const auto problem = [&](const char* what, const std::vector<std::string>& names) {
    return fmt::format("{} has manifests that are not read, in {}: {}", directory.native(), what, join(names, ", "));
  };
  std::vector<UnreadFolders> found;
  if (!folders.empty() && !agent_reads_subfolders(state))
    found.push_back({problem("subfolders", folders), "Set `recursiveManifests: true`, and restart the agent."});
  if (!links.empty()) found.push_back({problem("links to folders", links), "Set staticPodPath to the link itself."});
  return found;
}

}  // namespace podkeeper::cli
