#pragma once

#include <absl/time/time.h>

#include "manifests/values/cron_schedule.h"
#include "manifests/values/time_window.h"

namespace podkeeper::coordinator {

// A schedule in its time zone. It steps through real minutes and compares their local times. So, as in Kubernetes, a
// time that daylight saving skips is never due, and one that it repeats is due twice.
class Timetable {
 public:
  // With no zone, it is that of the coordinator's machine.
  static Result<Timetable> of(std::string_view schedule, const std::string& zone_name = "");

  // The latest time that is due after `last`, and no later than `until`.
  std::optional<WallTime> latest(WallTime last, WallTime until) const;
  // How long to wait before looking again.
  Duration wait(WallTime last, WallTime now) const;

 private:
  Timetable(manifests::CronSchedule schedule, absl::TimeZone zone) : schedule_{schedule}, zone_{zone} {}

  manifests::CronSchedule schedule_;
  absl::TimeZone zone_;
};

// When the window opened, by the time zone of the coordinator's machine. Absent if it is closed now.
std::optional<WallTime> opening_of(const manifests::TimeWindow& window, WallTime now);

}  // namespace podkeeper::coordinator
