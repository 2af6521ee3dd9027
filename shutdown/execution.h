#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "shutdown/report.h"

namespace podkeeper::shutdown {

// When a member's stop begins, and when it must be dead.
struct Turn {
  Instant began;
  Instant deadline;
};

// Steps through a plan. It does no I/O and reads no clock.
class Execution {
 public:
  explicit Execution(Report report);

  const Report& report() const { return report_; }
  bool includes(const std::string& id) const { return places_.contains(id); }
  // Absent until the member's turn has come.
  std::optional<Turn> turn_of(const std::string& id) const;

  void record(const std::string& id, std::vector<Trace> traces, bool stopped);
  // Returns the members whose turn has just come.
  std::vector<std::string> advance(Instant now);
  std::optional<Instant> next_wake() const { return wake_; }
  void cancel(Instant now);

  // Whether the report has changed since this was last asked.
  bool take_changed() { return std::exchange(changed_, false); }

 private:
  Instant deadline_of(const Member& member) const;
  Instant give_up_time(const Member& member) const;
  void begin_turns(Tier& tier, Instant now, std::vector<std::string>& due);

  Report report_;
  std::map<std::string, std::pair<std::size_t, std::size_t>> places_;
  std::optional<Instant> first_advance_;
  std::optional<Instant> wake_;  // Set while a member is being waited for.
  bool changed_ = true;
};

}  // namespace podkeeper::shutdown
