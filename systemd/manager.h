// Questions to PID 1. They go over its private socket, which works without the bus, and they block.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "base/time.h"

namespace podkeeper::systemd {

bool booted_with_systemd();

// As `systemctl is-system-running` prints it: "running", "stopping" and so on.
Result<std::string> system_state();

// Since the kernel booted; 0 if systemd does not say, as before version 256.
std::int64_t soft_reboots();

// systemd forces a power-off or a reboot whose target is not reached within its JobTimeoutSec. This says so, if that
// would cut the budget short.
std::optional<std::string> job_timeout_problem(Duration budget);
inline constexpr std::string_view kJobTimeoutRemedy =
    "Lower the budget, or raise JobTimeoutSec in a drop-in for each of poweroff.target and reboot.target.";

}  // namespace podkeeper::systemd
