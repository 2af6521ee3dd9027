// Objects that this node's manifest directory no longer declares, and whose removal does not count yet.
#pragma once

#include "agent/control/control.h"
#include "cli/clients/coordinator_client.h"
#include "cli/commands/commands.h"

namespace podkeeper::cli {

// From the agent; nothing if none answers.
agent::NodeStatus local_node_status(const agent::StateDir& state);

// A section for `get` and `describe` about the pending removals in the command line's namespace, or nothing. With
// pods, those of every kind are shown, since a set takes its pods along.
std::string removal_notes(const agent::NodeStatus& node, const Selection& selection, const Arguments& arguments);

// Ends the waits for the objects that `podkeeper delete` is aimed at.
class RemovalEnder {
 public:
  explicit RemovalEnder(const Arguments& arguments);

  // The pending removal of this object. A Pod may also go by the name that it is listed under.
  std::optional<manifests::ObjectKey> find(const manifests::ObjectKey& key) const;
  // The Pods whose removal is pending, and that have the selected labels.
  std::vector<manifests::ObjectKey> selected_pods() const;
  Result<void> end_wait(const manifests::ObjectKey& key);
  // Until the Pods whose waits were ended have stopped.
  Result<void> await_pods() const;

 private:
  const Arguments& arguments_;
  agent::Reply known_;
  std::set<std::string> stopping_;  // By uid.
};

}  // namespace podkeeper::cli
