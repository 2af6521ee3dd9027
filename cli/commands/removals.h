// Pending removals: objects that left the manifest directory less than manifestRemovalDelay ago.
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

// Lets `podkeeper delete` skip the delay.
class PendingRemovals {
 public:
  explicit PendingRemovals(const Arguments& arguments);

  // The pending removal of this object. A Pod may also go by the name that it is listed under.
  std::optional<manifests::ObjectKey> find(const manifests::ObjectKey& key) const;
  // The Pods whose removal is pending, and that have the selected labels.
  std::vector<manifests::ObjectKey> selected_pods() const;
  Result<void> remove_now(const manifests::ObjectKey& key);
  // Waits until the removed Pods have stopped.
  Result<void> await_pods() const;

 private:
  const Arguments& arguments_;
  agent::Reply known_;
  std::set<std::string> stopping_;  // By uid.
};

}  // namespace podkeeper::cli
