// What the simulator's scenarios have in common.
#pragma once

#include <gmock/gmock.h>

#include "tests/simulator/simulated_node.h"

namespace podkeeper::testing {

inline constexpr Program kIgnoresSigterm{.lingers = kForever};
inline const Happening kStart = at(0s, "start");

inline auto between(double low, double high) { return ::testing::AllOf(::testing::Ge(low), ::testing::Le(high)); }

}  // namespace podkeeper::testing
