#pragma once

#include <cstdint>

namespace podkeeper::agent {

// How the agent was started.
enum class Mode : std::uint8_t {
  kService,     // SIGTERM leaves pods running, unless the host is going down.
  kForeground,  // SIGINT and SIGTERM shut the node down.
  kStopPods,    // Shuts down what an agent left running, and exits.
};

}  // namespace podkeeper::agent
