// logind's limit on delay locks, InhibitDelayMaxSec, as its configuration files set it.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/os/files.h"
#include "base/time.h"

namespace podkeeper::systemd {

// Drop-ins apply in the order of their names, and unattended-upgrades ships one that starts with "u".
inline constexpr std::string_view kOurDropIn = "zz-podkeeper.conf";

struct DelaySetting {
  Path file;
  Duration limit;
};

// In the order in which logind applies them: the last one wins.
std::vector<DelaySetting> delay_settings(const Path& root = "/");

// Goes under /run, where it hides the packaged one of the same name until the next boot.
Result<void> write_delay_drop_in(Duration limit);

// systemd's syntax: "90", "1min 30s", "infinity".
std::optional<Duration> parse_time_span(std::string_view text);

}  // namespace podkeeper::systemd
