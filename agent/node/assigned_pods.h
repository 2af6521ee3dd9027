#pragma once

#include "agent/node/pod_table.h"
#include "agent/pod/config_store.h"

namespace podkeeper::agent {

// The pods that the coordinator has assigned to this node, and the objects that they name. It also keeps a pod from
// running here once it may have been started elsewhere.
class AssignedPods {
 public:
  explicit AssignedPods(PodTable& pods) : pods_{pods} {}

  void apply(const api::Assignments& assignments, Moment now);
  // An object that a pod may name, as an earlier agent stored it.
  void restore(JsonView object) { config_.set(ObjectKey::of(object), object); }
  void retire_superseded(Moment now);
  // It never mixes with the directory's: a pod names the objects of its own source.
  const ConfigStore& config() const { return config_; }

  // For a pod that a node shutdown has ended, before the coordinator is told so.
  void make_final(const std::string& uid) { pods_.mark_dirty(uid).edit().is_final = true; }
  // Returns the movable pods, for a report. The reply confirms those that may run on, as of the report's sending.
  std::vector<std::string> ask_for_confirmation();
  void confirm(const std::string& uid, Duration asked_at);

 private:
  void apply_pod(JsonView document, Moment now);
  void apply_tokens(const api::PodTokens& sent);
  void remove(const std::string& uid, std::optional<Duration> grace, Moment now);
  void find_predecessors(Pod& pod) const;

  PodTable& pods_;
  ConfigStore config_;
};

}  // namespace podkeeper::agent
