// What the coordinator has told a node, on disk, so that pods can start without it. The pods have records of their own.
#pragma once

#include "agent/node/node.h"
#include "agent/runners/state_writer.h"
#include "api/node/node_protocol.h"

namespace podkeeper::agent {

// Fails only for the file of a later release.
Result<void> restore_network(Node& node);

class AssignmentCache {
 public:
  // Gives the node the objects that are kept.
  AssignmentCache(Node& node, StateWriter& writer);

  void keep_objects(const api::Assignments& assignments);
  // To be called once the node has applied the update.
  void keep_network(const api::NetworkUpdate& update);
  // After each step of the node. The Services are saved once the rules have followed them, so as not to hold those up.
  void follow();

  // See NodeReport::dropped_volumes. They stay on disk until the coordinator has been told of them.
  std::vector<json::value> dropped_volumes() const;
  void forget_dropped_volumes();

 private:
  void forget(const Path& path);
  void save_network();

  Node& node_;
  StateWriter& writer_;
  std::map<Path, std::string> cached_;  // The version in each file.
  std::map<Path, json::value> volumes_;
  std::set<Path> dropped_;
  std::optional<std::int64_t> unsaved_network_;  // The revision of the first change that is not saved.
  std::int64_t kept_policies_ = -1;              // Their revision.
};

}  // namespace podkeeper::agent
