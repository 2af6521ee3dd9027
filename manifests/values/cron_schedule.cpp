#include "manifests/values/cron_schedule.h"

#include <array>
#include <filesystem>
#include <map>

#include <fmt/core.h>

#include "base/text.h"

namespace podkeeper::manifests {
namespace {

using CronBits = std::bitset<64>;

// Set in a field that has a star with no step.
constexpr std::size_t kStarBit = 63;

struct CronField {
  std::string_view title;
  std::int64_t lowest;
  std::int64_t highest;
  std::string_view names;  // Of the values, from the lowest.

  Result<std::int64_t> value_of(std::string_view text) const {
    const auto known = words(names);
    if (const auto name = std::ranges::find(known, lower_case(text)); name != known.end())
      return lowest + (name - known.begin());
    if (const auto number = parse_integer(text); number >= lowest && number <= highest) return *number;
    return Error{fmt::format("the {} {} must be from {} to {}", title, quote(text), lowest, highest)};
  }

  // One of *, ?, A and A-B, with or without /STEP.
  Result<CronBits> parse_range(std::string_view text) const {
    const auto parts = split(text, '/');
    const bool is_star = parts.front() == "*" || parts.front() == "?";
    const auto ends = split(parts.front(), '-');
    const auto step = parts.size() == 1 ? 1 : parse_integer(parts.back());
    if (parts.size() > 2 || ends.size() > 2 || step < 1)
      return Error{fmt::format("the {} {} must be like 5, 1-5, * or */2", title, quote(text))};
    const auto first = is_star ? lowest : value_of(ends.front());
    const auto last = is_star || (parts.size() == 2 && ends.size() == 1) ? highest : value_of(ends.back());
    if (!first || !last) return (first ? last : first).error();
    if (*first > *last) return Error{fmt::format("the {} range {} ends before it begins", title, quote(text))};
    CronBits bits;
    for (std::int64_t value = *first; value <= *last; ++value) bits.set(value, (value - *first) % *step == 0);
    return bits.set(kStarBit, is_star && step == 1);
  }

  Result<CronBits> parse_list(std::string_view text) const {
    CronBits bits;
    for (const std::string_view item : split(text, ',')) {
      const auto range = parse_range(item);
      if (!range) return range.error();
      bits |= *range;
    }
    return bits;
  }
};

constexpr auto kCronFields =
    std::to_array<CronField>({{"minute", 0, 59},
                              {"hour", 0, 23},
                              {"day", 1, 31},
                              {"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"},
                              {"weekday", 0, 6, "sun mon tue wed thu fri sat"}});

std::string_view spelt_out(std::string_view schedule) {
  static const std::map<std::string_view, std::string_view> kWords{
      {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
      {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}};
  return kWords.contains(schedule) ? kWords.at(schedule) : schedule;
}

}  // namespace

Result<CronSchedule> CronSchedule::parse(std::string_view text) {
  CronSchedule schedule;
  const auto fields = words(spelt_out(trim(text)));
  if (text.find("TZ=") != std::string_view::npos) return Error{"the time zone belongs in spec.timeZone"};
  if (fields.size() == 2 && fields.front() == "@every") {
    const auto interval = parse_duration(fields.back());
    if (!interval) return Error{"@every needs a duration like 90s or 2h"};
    schedule.interval_ = std::clamp<Duration>(*interval / 1s * 1s, 1s, kLongestPeriod);
    return schedule;
  }
  if (fields.size() != kCronFields.size())
    return Error{"it must have five fields (minute, hour, day, month, weekday), or be a word like @daily"};
  const std::array targets{&schedule.minutes_, &schedule.hours_, &schedule.days_, &schedule.months_,
                           &schedule.weekdays_};
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const auto bits = kCronFields.at(index).parse_list(fields[index]);
    if (!bits) return bits.error();
    *targets.at(index) = *bits;
  }
  return schedule;
}

// As in cron, either day field will do if both are restricted.
bool CronSchedule::has_date(int month, int day, int weekday) const {
  const bool needs_both = days_.test(kStarBit) || weekdays_.test(kStarBit);
  return months_.test(month) &&
         (needs_both ? days_.test(day) && weekdays_.test(weekday) : days_.test(day) || weekdays_.test(weekday));
}

std::string_view time_zone_problem(std::string_view name) {
  // The folder's other files, such as localtime and zone.tab, begin with a small letter.
  const auto is_part = [](std::string_view part) {
    return !part.empty() && std::isupper(static_cast<unsigned char>(part.front())) != 0 &&
           std::ranges::all_of(part, [](unsigned char letter) {
             return std::isalnum(letter) != 0 || letter == '_' || letter == '+' || letter == '-';
           });
  };
  if (!std::ranges::all_of(split(name, '/'), is_part)) return "must be the name of a time zone, like Europe/Berlin";
  std::error_code absent;
  if (name == "UTC" || std::filesystem::is_regular_file("/usr/share/zoneinfo/" + std::string{name}, absent)) return "";
  return "is no time zone that this machine knows; check the spelling, and that tzdata is installed";
}

}  // namespace podkeeper::manifests
