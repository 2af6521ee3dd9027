#pragma once

#include <bitset>

#include "base/result.h"
#include "base/time.h"

namespace podkeeper::manifests {

// A CronJob's schedule: cron's five fields, or a word such as @daily or @every. It knows no time zone.
class CronSchedule {
 public:
  static Result<CronSchedule> parse(std::string_view text);

  // Set for @every, which counts from the last run. Then the other methods have no meaning.
  std::optional<Duration> interval() const { return interval_; }

  bool has_minute(int minute) const { return minutes_.test(minute); }
  bool has_hour(int hour) const { return hours_.test(hour); }
  // Sunday is the weekday 0.
  bool has_date(int month, int day, int weekday) const;

 private:
  std::optional<Duration> interval_;
  std::bitset<64> minutes_, hours_, days_, months_, weekdays_;
};

// Why this machine has no IANA time zone of that name; or nothing.
std::string_view time_zone_problem(std::string_view name);

}  // namespace podkeeper::manifests
