#include "base/time.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <ctime>

namespace podkeeper {
namespace {

using std::chrono::floor;
using std::chrono::seconds;

std::string padded(std::int64_t number, std::size_t width) {
  const std::string digits = std::to_string(number);
  return std::string(width - std::min(width, digits.size()), '0') + digits;
}

std::string format_to_seconds(WallTime time) {
  const auto day = floor<std::chrono::days>(time);
  const std::chrono::year_month_day date{day};
  const std::chrono::hh_mm_ss clock{floor<seconds>(time - day)};
  return padded(static_cast<int>(date.year()), 4) + "-" + padded(static_cast<unsigned>(date.month()), 2) + "-" +
         padded(static_cast<unsigned>(date.day()), 2) + "T" + padded(clock.hours().count(), 2) + ":" +
         padded(clock.minutes().count(), 2) + ":" + padded(clock.seconds().count(), 2);
}

std::optional<Duration> go_unit(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Duration>, 7> kUnits{
      {{"ns", 1ns}, {"us", 1us}, {"µs", 1us}, {"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 1h}}};
  for (const auto& [unit, length] : kUnits) {
    if (unit == name) return length;
  }
  return std::nullopt;
}

}  // namespace

Duration clamped_seconds(std::int64_t count) { return std::clamp(seconds{count}, 0s, kLongestPeriod); }

std::string format_rfc3339(WallTime time) { return format_to_seconds(time) + "Z"; }

std::string format_rfc3339_nano(WallTime time) {
  return format_to_seconds(time) + "." + padded(Duration{time - floor<seconds>(time)}.count(), 9) + "Z";
}

std::string format_rfc3339_micro(WallTime time) {
  const std::string text = format_rfc3339_nano(time);
  return text.substr(0, text.size() - 4) + "Z";
}

std::optional<WallTime> parse_rfc3339(std::string_view text) {
  const std::string terminated{text};
  std::tm parts{};
  const char* rest = ::strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  Duration fraction{};
  if (*rest == '.') {
    Duration place = 100ms;
    for (++rest; *rest >= '0' && *rest <= '9'; ++rest, place /= 10) fraction += place * (*rest - '0');
  }
  rest = ::strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  const seconds offset{parts.tm_gmtoff};
  constexpr seconds kClockRange = floor<seconds>(Duration::max()) - 1s;
  return WallTime{std::clamp(seconds{::timegm(&parts)} - offset, -kClockRange, kClockRange) + fraction};
}

std::string format_duration(Duration duration) {
  const auto millis = std::chrono::round<std::chrono::milliseconds>(duration).count();
  if (millis > 0 && millis < 1000) return std::to_string(millis) + "ms";
  const auto tenths = (std::max<std::int64_t>(millis, 0) + 50) / 100;
  return std::to_string(tenths / 10) + (tenths % 10 == 0 ? "" : "." + std::to_string(tenths % 10)) + "s";
}

std::string format_age(Duration age) {
  const auto part = [](std::int64_t count, const char* unit) { return count == 0 ? "" : std::to_string(count) + unit; };
  if (age < 2min) return std::to_string(std::max(age, 0ns) / 1s) + "s";
  if (age < 10min) return part(age / 1min, "m") + part(age % 1min / 1s, "s");
  if (age < 3h) return part(age / 1min, "m");
  if (age < 8h) return part(age / 1h, "h") + part(age % 1h / 1min, "m");
  if (age < 48h) return part(age / 1h, "h");
  return part(age / 24h, "d");
}

std::optional<Duration> parse_duration(std::string_view text) {
  return text == "0" ? 0s : parse_duration(text, go_unit);
}

std::optional<Duration> parse_duration(std::string_view text, std::optional<Duration> (*unit_named)(std::string_view)) {
  if (text.empty()) return std::nullopt;
  constexpr std::string_view kNumeral = "0123456789.";
  std::chrono::duration<double, std::nano> total{};
  while (!text.empty()) {
    const std::string_view number = text.substr(0, text.find_first_not_of(kNumeral));
    text.remove_prefix(number.size());
    const std::string_view name = text.substr(0, text.find_first_of(kNumeral));
    text.remove_prefix(name.size());

    double count = 0;
    const auto parsed = std::from_chars(number.begin(), number.end(), count);
    const auto unit = unit_named(name);
    if (parsed.ec != std::errc{} || parsed.ptr != number.end() || !unit) return std::nullopt;
    total += count * *unit;
  }
  if (total > kLongestPeriod) return kLongestPeriod;
  return std::chrono::round<Duration>(total);
}

}  // namespace podkeeper
