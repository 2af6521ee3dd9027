#pragma once

#include <deque>

#include "base/agenda.h"
#include "coordinator/engine/registry.h"
#include "coordinator/engine/writer.h"
#include "coordinator/model/kind_handler.h"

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
  std::optional<Instant> next_wake() const { return is_settled() ? timers_.next() : Instant{}; }

 private:
  void wake_owners(const StoredObject& version);
  void queue_for_placement(const Change& change);
  bool refill();
  void control(const std::string& uid);
  void carry_out(Plan plan, const StoredObjectPtr& subject, std::string author);

  Registry& registry_;
  // Objects are named by their uids.
  Wakes woken_;
  std::deque<std::string> round_;  // Those whose controllers run in this round.
  Agenda timers_;
  std::set<std::string> unplaced_;
  std::set<std::string> to_place_;   // Those of them that are new or changed.
  bool has_new_neighbours_ = false;  // A pod has been placed, which another's affinity may have been waiting for.
  std::deque<std::string> queue_;    // The scheduler's.
};

// Takes the steps of a plan that no controller has made. Without a `subject` it must create and delete nothing, since
// a refusal of that would be an event on the subject.
void carry_out_request(Plan plan, const Writer& writer, StoredObjectPtr subject = nullptr);

}  // namespace podkeeper::coordinator
