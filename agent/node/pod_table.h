#pragma once

#include <functional>
#include <map>

#include "agent/pod/actions.h"
#include "agent/settings/node_facts.h"
#include "base/agenda.h"

namespace podkeeper::agent {

// Owns the node's pods, by uid, and knows which of them need a decision: those that are *dirty*, because something that
// concerns them has changed, and those whose wake time has come.
class PodTable {
 public:
  PodTable(const NodeFacts& facts) : facts_{facts} {}

  auto begin() const { return pods_.begin(); }
  auto end() const { return pods_.end(); }
  auto begin() { return pods_.begin(); }
  auto end() { return pods_.end(); }
  std::size_t size() const { return pods_.size(); }
  bool contains(const std::string& uid) const { return pods_.contains(uid); }
  const Pod& at(const std::string& uid) const { return pods_.at(uid); }
  Pod& at(const std::string& uid) { return pods_.at(uid); }
  // By the names that they are listed under. While one version replaces another, the old one is the pod.
  std::map<ObjectKey, const Pod*> visible(bool with_assigned = true) const;
  // Those that take up room on the node.
  const std::set<std::string>& occupying() const { return occupying_; }
  // Those that are retired, and not yet gone.
  const std::set<std::string>& retiring() const { return retiring_; }

  Pod& add(PodRecord record, Moment now);
  Pod& restore(PodRecord record);
  void retire(Pod& pod, Moment now);
  void set_predecessors(Pod& pod, std::vector<std::string> uids) const;
  // True if the pod has just freed its room.
  bool update_occupancy(const Pod& pod);
  // Keeps a pod that is gone for its logs, and forgets the oldest such pods, except those that `must_stay`.
  void move_to_history(const Pod& pod, const std::function<bool(const Pod&)>& must_stay);
  void forget(std::string uid);

  Pod& mark_dirty(const std::string& uid) { return pods_.at(*dirty_.insert(uid).first); }
  void mark_dirty(const std::set<std::string>& uids) { dirty_.insert(uids.begin(), uids.end()); }
  void mark_all_dirty();
  void mark_due_dirty(Instant now);
  bool has_dirty() const { return !dirty_.empty(); }
  Pod& take_dirty() { return pods_.at(dirty_.extract(dirty_.begin()).value()); }
  void set_wake(const Pod& pod, std::optional<Instant> time) { wakes_.set(pod.uid(), time); }
  std::optional<Instant> next_wake() const { return wakes_.next(); }

  // Asks for the pod's new events to be logged, and for its record to be saved if that was edited.
  void flush_changes(Pod& pod, Actions& actions) const;
  void save_finished(Pod& pod, std::int64_t revision, bool is_saved);
  // For an action that is decided between two steps.
  void defer(Action action) { deferred_.push_back(std::move(action)); }
  Actions take_deferred() { return std::exchange(deferred_, {}); }

 private:
  Pod& insert(PodRecord&& record);

  const NodeFacts& facts_;
  std::map<std::string, Pod> pods_;
  std::set<std::string> occupying_;
  std::set<std::string> retiring_;
  std::set<std::string> history_;
  std::set<std::string> unsaved_;  // Those whose stored records are out of date, since a write failed.
  std::set<std::string> dirty_;
  Agenda wakes_;
  Actions deferred_;
};

}  // namespace podkeeper::agent
