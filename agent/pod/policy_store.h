#pragma once

#include "agent/pod/pod.h"
#include "runtime/protocol/network_protocol.h"

namespace podkeeper::agent {

// The network policies that a node knows of.
//
// They come from the coordinator. But a Pod of the manifest directory starts without waiting for that, and must not be
// ahead of a policy in the same directory. So the node follows such a policy by itself until the coordinator has it.
class PolicyStore {
 public:
  bool empty() const { return sent_.isolations.empty() && declared_.empty(); }

  void apply(const api::NetworkUpdate& update, bool is_whole);
  // What the coordinator has sent, for a later agent to apply.
  const api::Policies& sent() const { return sent_; }
  std::vector<PodGroup> sent_groups() const;

  // For any object of the directory, which is absent once it is removed. True if it is or was a policy.
  bool declare(const ObjectKey& key, JsonView document);
  void directory_sent();
  // The coordinator has answered a later request than that with the directory. True if this changes anything.
  bool directory_settled();

  runtime::Isolations isolations() const;
  // It grows whenever isolations() may have changed.
  std::int64_t revision() const { return revision_; }
  // `pods` are all those that have an address in the node's `range`. What the coordinator says of these is older.
  runtime::PolicyPods find_pods(const std::vector<const Pod*>& pods, const Ipv4Range& range) const;

 private:
  struct Declared {
    std::vector<Isolation> isolations;
    bool is_sent = false;
  };

  void changed();

  api::Policies sent_;
  std::map<std::string, std::vector<GroupMember>> groups_;
  std::map<ObjectKey, Declared> declared_;
  // By isolations(). Worked out when a plan needs them, since a directory declares its policies one by one.
  mutable std::optional<std::set<std::string>> named_groups_;
  std::int64_t revision_ = 0;
};

}  // namespace podkeeper::agent
