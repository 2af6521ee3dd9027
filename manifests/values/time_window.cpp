#include "manifests/values/time_window.h"

#include "base/text.h"

namespace podkeeper::manifests {
namespace {

constexpr int kMinutesInADay = 24 * 60;
constexpr int kDaysInAWeek = 7;

std::optional<int> weekday_named(std::string_view word) {
  static const auto kNames = words("sunday monday tuesday wednesday thursday friday saturday");
  const std::string name = lower_case(trim(word));
  const auto found =
      std::ranges::find_if(kNames, [&](std::string_view full) { return full == name || full.substr(0, 3) == name; });
  return found == kNames.end() ? std::nullopt : std::optional{static_cast<int>(found - kNames.begin())};
}

std::optional<int> minute_of_day(std::string_view text) {
  const auto parts = split(trim(text), ':');
  if (parts.size() != 2 || parts[0].size() > 2 || parts[1].size() != 2) return std::nullopt;
  const std::int64_t hour = parse_integer(parts[0]).value_or(-1);
  const std::int64_t minute = parse_integer(parts[1]).value_or(-1);
  if (hour < 0 || minute < 0 || minute >= 60 || hour * 60 + minute > kMinutesInADay) return std::nullopt;
  return static_cast<int>(hour * 60 + minute);
}

}  // namespace

Result<TimeWindow> TimeWindow::parse(std::string_view text) {
  const std::size_t first_digit = std::min(text.find_first_of("0123456789"), text.size());
  const auto times = split(text.substr(first_digit), '-');
  const auto opens = times.size() == 2 ? minute_of_day(times[0]) : std::nullopt;
  const auto closes = times.size() == 2 ? minute_of_day(times[1]) : std::nullopt;
  if (!opens || !closes || *opens == kMinutesInADay) return Error{"must be days and hours, like Sat,Sun 03:00-05:00"};
  if (*opens == *closes) return Error{"closes as it opens; a whole day is 00:00-24:00"};

  TimeWindow window;
  window.opens_ = *opens;
  window.length_ = *closes - *opens + (*closes < *opens ? kMinutesInADay : 0);
  const std::string_view days = trim(text.substr(0, first_digit));
  for (const std::string_view part : split(days.empty() ? "Sun-Sat" : days, ',')) {
    const auto ends = split(part, '-');
    const auto first = weekday_named(ends.front());
    const auto last = weekday_named(ends.back());
    if (!first || !last || ends.size() > 2)
      return Error{"has " + quote(trim(part)) + ", which is no day like Sat, or range like Mon-Fri"};
    for (int day = *first; day != *last; day = (day + 1) % kDaysInAWeek) window.weekdays_.set(day);
    window.weekdays_.set(*last);
  }
  return window;
}

std::optional<Duration> TimeWindow::open_for(int weekday, int minute) const {
  const bool opened_yesterday = minute < opens_;
  const int passed = minute - opens_ + (opened_yesterday ? kMinutesInADay : 0);
  const int day = (weekday + (opened_yesterday ? kDaysInAWeek - 1 : 0)) % kDaysInAWeek;
  return weekdays_.test(day) && passed < length_ ? std::optional<Duration>{passed * 1min} : std::nullopt;
}

}  // namespace podkeeper::manifests
