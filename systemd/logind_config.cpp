#include "systemd/logind_config.h"

#include <map>

#include "base/text.h"

namespace podkeeper::systemd {
namespace {

std::optional<Duration> delay_in(const Path& file) {
  std::optional<Duration> limit;
  const std::string content = read_file(file).value_or("");
  for (const std::string_view line : split(content, '\n')) {
    const auto sides = split(line, '=');
    if (sides.size() == 2 && trim(sides[0]) == "InhibitDelayMaxSec") limit = parse_time_span(sides[1]);
  }
  return limit;
}

std::optional<Duration> unit_named(std::string_view name) {
  const std::map<Duration, std::string_view> names{
      {1us, "us usec"},        {1ms, "ms msec"},   {1s, "s sec second seconds"}, {1min, "m min minute minutes"},
      {1h, "h hr hour hours"}, {24h, "d day days"}};
  if (trim(name).empty()) return 1s;
  for (const auto& [length, spellings] : names) {
    if (has_word(spellings, trim(name))) return length;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Duration> parse_time_span(std::string_view text) {
  return trim(text) == "infinity" ? kLongestPeriod : parse_duration(trim(text), unit_named);
}

std::vector<DelaySetting> delay_settings(const Path& root) {
  // The main file's empty name sorts first. Of two drop-ins with one name, the first found hides the other.
  std::map<std::string, Path> files{{"", root / "etc/systemd/logind.conf"}};
  for (const char* prefix : {"etc", "run", "usr/local/lib", "usr/lib"}) {
    const Path directory = root / prefix / "systemd/logind.conf.d";
    for (const std::string& name : list_directory(directory).value_or({})) {
      if (name.ends_with(".conf")) files.emplace(name, directory / name);
    }
  }
  std::vector<DelaySetting> settings;
  for (const auto& [name, file] : files) {
    if (const auto limit = delay_in(file)) settings.push_back({file, *limit});
  }
  return settings;
}

Result<void> write_delay_drop_in(Duration limit) {
  const Path directory = "/run/systemd/logind.conf.d";
  if (auto made = make_directories(directory, 0755); !made) return made;
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(limit).count();
  return write_durably(directory / kOurDropIn,
                       "# Written by podkeeper, so that a shutdown waits for its pods.\n[Login]\nInhibitDelayMaxSec=" +
                           std::to_string(seconds) + "\n",
                       0644);
}

}  // namespace podkeeper::systemd
