#include "coordinator/model/timetable.h"

#include "base/text.h"

namespace podkeeper::coordinator {
namespace {

// Timers follow the monotonic clock, so this is the most that a step of the wall clock can delay a run by.
constexpr Duration kLongestCronWait = 5min;
// A schedule may name a day that never comes, so the search for a missed run must end.
constexpr Duration kLongestLookBack = 5 * kLongestPeriod;

int weekday_of(absl::CivilSecond local) { return (static_cast<int>(absl::GetWeekday(local)) + 1) % 7; }

}  // namespace

Result<Timetable> Timetable::of(std::string_view schedule, const std::string& zone_name) {
  const auto parsed = manifests::CronSchedule::parse(schedule);
  if (!parsed) return parsed.error();
  absl::TimeZone zone = absl::LocalTimeZone();
  // The library remembers a failure, so it is asked only for a zone that is there.
  if (!zone_name.empty() && (!manifests::time_zone_problem(zone_name).empty() || !absl::LoadTimeZone(zone_name, &zone)))
    return Error{"the coordinator's machine lacks the time zone " + quote(zone_name) + "; install tzdata"};
  return Timetable{*parsed, zone};
}

std::optional<WallTime> Timetable::latest(WallTime last, WallTime until) const {
  if (const auto interval = schedule_.interval())
    return until - last >= *interval ? std::optional{until - (until - last) % *interval} : std::nullopt;
  for (WallTime time = std::chrono::floor<std::chrono::minutes>(until);
       time > std::max(last, until - kLongestLookBack);) {
    const absl::CivilSecond local = zone_.At(absl::FromChrono(time)).cs;
    const bool is_its_hour =
        schedule_.has_date(local.month(), local.day(), weekday_of(local)) && schedule_.has_hour(local.hour());
    if (is_its_hour && schedule_.has_minute(local.minute())) return time;
    // Clocks are changed only by whole quarters of an hour.
    time -= 1min * (is_its_hour ? 1 : local.minute() % 15 + 1);
  }
  return std::nullopt;
}

Duration Timetable::wait(WallTime last, WallTime now) const {
  if (const auto interval = schedule_.interval())
    return std::min(*interval - std::max<Duration>(now - last, 0s) % *interval, kLongestCronWait);
  WallTime next = now + kLongestCronWait;
  while (const auto earlier = latest(now, next - 1ns)) next = *earlier;
  return next - now;
}

std::optional<WallTime> opening_of(const manifests::TimeWindow& window, WallTime now) {
  const absl::CivilSecond local = absl::LocalTimeZone().At(absl::FromChrono(now)).cs;
  const auto open_for = window.open_for(weekday_of(local), local.hour() * 60 + local.minute());
  if (!open_for) return std::nullopt;
  return std::chrono::floor<std::chrono::minutes>(now) - *open_for;
}

}  // namespace podkeeper::coordinator
