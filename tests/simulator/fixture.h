// What the simulator's scenarios have in common.
#pragma once

#include <gmock/gmock.h>

#include "tests/simulator/simulated_node.h"

namespace podkeeper::testing {

inline constexpr Program kIgnoresSigterm{.lingers = kForever};
inline const Happening kStart = at(0s, "start");

// Its first readiness probe comes this long after its start.
inline PodBuilder pod_ready_after(Duration delay, const std::string& name) {
  return pod(name).with("readinessProbe",
                        "{exec: {command: [probe]}, initialDelaySeconds: " + std::to_string(delay / 1s) + "}");
}

inline auto between(double low, double high) { return ::testing::AllOf(::testing::Ge(low), ::testing::Le(high)); }

}  // namespace podkeeper::testing
