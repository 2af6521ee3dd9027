#pragma once

#include <deque>

#include "base/agenda.h"
#include "coordinator/engine/registry.h"
#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// Knows which objects a change concerns, runs their controllers, and carries out the plans. No I/O, and no clock but
// the registry's.
class ControlLoop {
 public:
  explicit ControlLoop(Registry& registry) : registry_{registry} {}

  void notice(const Change& change);
  void notice_everything();

  // Does a bounded amount of work, so that requests are answered in between.
  void run();
  bool is_settled() const;
  std::optional<Instant> next_wake() const { return is_settled() ? wakes_.next() : Instant{}; }

 private:
  void mark(const StoredObject* item);
  void mark(const StoredObjects& items);
  void notice_owners(const StoredObject& version);
  void notice_pod(const Change& change);
  void notice_node(const Change& change);
  bool refill();
  void control(const std::string& uid);
  void carry_out(const Plan& plan, const StoredObjectPtr& subject);

  Registry& registry_;
  std::set<std::string> marked_;  // By uid, as are the rest.
  std::set<std::string> unplaced_;
  std::set<std::string> to_place_;
  bool may_have_room_ = false;
  bool has_new_neighbours_ = false;
  std::deque<std::string> round_;
  std::deque<std::string> queue_;  // The scheduler's.
  Agenda wakes_;
};

}  // namespace podkeeper::coordinator
