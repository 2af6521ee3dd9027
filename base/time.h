#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace podkeeper {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
// CLOCK_MONOTONIC: comparable between processes, and meaningless in another boot.
using Instant = std::chrono::steady_clock::time_point;
// For people, and for the stamps in what is stored. No stop or lease is timed by it.
using WallTime = std::chrono::system_clock::time_point;

// Longer periods are cut to this, so that sums of them cannot overflow.
inline constexpr std::chrono::seconds kLongestPeriod = 24h * 365;

inline Instant monotonic_now() { return std::chrono::steady_clock::now(); }
inline WallTime wall_now() { return std::chrono::system_clock::now(); }

struct Moment {
  Instant monotonic;
  WallTime wall;

  static Moment now() { return {monotonic_now(), wall_now()}; }
};

inline void keep_earliest(std::optional<Instant>& earliest, std::optional<Instant> candidate) {
  if (candidate && (!earliest || *candidate < *earliest)) earliest = candidate;
}

Duration clamped_seconds(std::int64_t count);

std::string format_rfc3339(WallTime time);       // 2026-01-02T03:04:05Z
std::string format_rfc3339_nano(WallTime time);  // 2026-01-02T03:04:05.000000006Z
// Kubernetes' MicroTime, whose clients want exactly six digits of a second.
std::string format_rfc3339_micro(WallTime time);
std::optional<WallTime> parse_rfc3339(std::string_view text);

std::string format_duration(Duration duration);  // 40ms, 1.5s, 120s
std::string format_age(Duration age);            // 45s, 3m20s, 5h, 12d

// Go's syntax, as in a KubeletConfiguration: 90s, 1m30s, 1.5h.
std::optional<Duration> parse_duration(std::string_view text);
// The same with other units: `unit_named` gets what follows each number.
std::optional<Duration> parse_duration(std::string_view text, std::optional<Duration> (*unit_named)(std::string_view));

}  // namespace podkeeper
