// Whose a state directory is: the node's name, and the manifest directory that it follows. An agent that came up with
// others would find its pods bound to another node, or declared by no file, and would stop them.
#pragma once

#include "agent/settings/settings.h"

namespace podkeeper::agent {

struct Identity {
  std::string node_name;       // In its own machine's cluster. A node that has joined has the name in its Membership.
  std::string manifests;       // Empty if it is not known.
  bool is_foreground = false;  // It is the state of `podkeeper run`, and not of a service.

  bool operator==(const Identity&) const = default;

  // If the record is missing or damaged, from what else the state holds; empty for a new state. Fails only for the
  // record of a later release.
  static Result<Identity> load(const StateDir& state);

  static void fields(auto& self, auto visit) {
    visit("nodeName", self.node_name);
    visit("manifests", self.manifests);
    visit("isForeground", self.is_foreground);
  }
};

// Refuses another name while pods or volumes are bound to the one that the node has.
Result<void> check_node_name(const StateDir& state, const Identity& identity, const std::string& name);

bool is_same_directory(const Path& one, const Path& other);
// Refuses another manifest directory if taking it would remove what the last one still declares.
Result<void> check_manifest_directory(const StateDir& state, const Identity& identity, const Settings& settings,
                                      bool is_foreground);

}  // namespace podkeeper::agent
