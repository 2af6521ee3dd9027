#pragma once

#include "agent/node/edit_checks.h"
#include "agent/node/node_network.h"
#include "agent/node/node_shutdown.h"

namespace podkeeper::agent {

struct Declaration {
  manifests::Object object;
  std::string file;
  bool is_leaving = false;  // Its file no longer declares it, but the removal does not count yet.
};

// The pods of the manifest directory, and the objects that they name. It makes, replaces and retires pods as their
// declarations change.
class DeclaredPods {
 public:
  DeclaredPods(const NodeFacts& facts, PodTable& pods, NodeNetwork& network, const NodeShutdown& shutdown,
               std::function<std::string()> new_uid)
      : facts_{facts}, pods_{pods}, network_{network}, shutdown_{shutdown}, new_uid_{std::move(new_uid)} {}

  void restore(Pod& pod, Moment now);
  void declare(const ObjectKey& key, std::optional<Declaration> declaration);
  // Until the declarations are complete, no pod of any source is started or removed.
  void set_complete() { is_complete_ = true; }
  bool is_complete() const { return is_complete_; }
  // Brings the pods into line with what has been declared since the last call.
  void reconcile(Moment now);
  // The evicted pod comes back as a new one, with empty volumes, which waits until the pressure has gone.
  void replace_evicted(Pod& pod, Moment now);
  void update_priority(Pod& pod, Moment now) const;

  // An edit that could not start is held back. These try one or all of those again, unless a later edit has come.
  void retry_edit(const Pod& pod) { unreconciled_.insert(unstartable_.extract(pod.spec.key)); }
  void retry_edits() { unreconciled_.merge(unstartable_); }
  // Returns when the next check is due.
  std::optional<Instant> request_file_check(const Pod& pod, Instant now, Actions& actions);
  void files_checked(const std::string& uid, const NeededFiles& needed, const std::string& missing, Moment now);

  // The pod that is not retired; null if there is none.
  const Pod* current(const ObjectKey& key) const {
    return current_.contains(key) ? &pods_.at(current_.at(key)) : nullptr;
  }
  bool is_leaving(const Pod& pod) const { return !pod.is_assigned() && leaving_.contains(pod.spec.key); }
  // Of the sets that the directory had when the agent started.
  std::map<std::int64_t, std::size_t> replicas_by_priority() const;
  const PriorityClasses& classes() const { return classes_; }
  const ConfigStore& config() const { return config_; }

 private:
  using Edits = std::map<ObjectKey, std::optional<Declaration>>;

  struct Set {
    std::string priority_class;
    std::optional<std::int64_t> priority;
    std::int64_t replicas;
  };

  bool must_hold_back(const Declaration& edit, Pod& running, Moment now);
  Pod& create(const Declaration& declaration, Moment now);
  void retire(Pod& pod, Moment now);
  void find_predecessors(Pod& pod) const;

  const NodeFacts& facts_;
  PodTable& pods_;
  NodeNetwork& network_;
  const NodeShutdown& shutdown_;
  std::function<std::string()> new_uid_;
  bool is_complete_ = false;
  Edits unreconciled_;
  Edits unstartable_;
  EditChecks checks_;
  PriorityClasses classes_;
  ConfigStore config_;
  std::map<ObjectKey, Set> first_sets_;
  bool references_changed_ = false;
  std::map<ObjectKey, std::string> current_;
  std::set<ObjectKey> leaving_;
  bool leaving_changed_ = false;
};

}  // namespace podkeeper::agent
