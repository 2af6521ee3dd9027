// Questions to PID 1. They go over its private socket, which works without the bus, and they block.
#pragma once

#include <string>

#include "base/result.h"

namespace podkeeper::systemd {

bool booted_with_systemd();

// As `systemctl is-system-running` prints it: "running", "stopping" and so on.
Result<std::string> system_state();

}  // namespace podkeeper::systemd
