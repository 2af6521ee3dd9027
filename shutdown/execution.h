#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "shutdown/report.h"

namespace podkeeper::shutdown {

// The time that a member has for stopping.
struct StopWindow {
  Instant began;
  Instant ends;     // Those after it then begin, whether or not it has stopped.
  Instant kill_by;  // When it must be dead.
};

// Steps through a plan. It does no I/O and reads no clock.
class Execution {
 public:
  explicit Execution(Report report);

  const Report& report() const { return report_; }
  bool includes(const std::string& id) const { return places_.contains(id); }
  // Absent until the member is to begin stopping.
  std::optional<StopWindow> stop_window_of(const std::string& id) const;

  void record(const std::string& id, std::vector<Trace> traces, bool stopped);
  // Returns the members that are to begin stopping now.
  std::vector<std::string> advance(Instant now);
  std::optional<Instant> next_wake() const { return wake_; }
  void cancel(Instant now);

  // Whether the report has changed since this was last asked.
  bool take_changed() { return std::exchange(changed_, false); }

 private:
  Instant time_for(const Member& member, Duration planned) const;
  Instant with_kill_wait(const Member& member, Duration planned) const;
  Instant unless_resumed(const Member& member, Instant planned) const;
  Instant next_begins_at(const Member& member) const;
  Instant give_up_time(const Member& member) const;
  bool open_windows(Tier& tier, Instant now, std::vector<std::string>& due);
  bool await_members(const Tier& tier, Instant now);

  Report report_;
  std::map<std::string, std::pair<std::size_t, std::size_t>> places_;
  std::optional<Instant> first_advance_;
  std::optional<Instant> wake_;  // Set while a member is being waited for.
  bool changed_ = true;
};

}  // namespace podkeeper::shutdown
