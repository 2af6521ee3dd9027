#pragma once

#include <array>
#include <cstdint>

#include "base/time.h"

namespace podkeeper::agent {

struct Histogram {
  static constexpr std::array<Duration, 11> kBounds{5ms, 10ms, 25ms, 100ms, 500ms, 1s, 2s, 5s, 10s, 30s, 120s};

  void add(Duration sample) {
    for (std::size_t index = 0; index < kBounds.size(); ++index) up_to.at(index) += sample <= kBounds.at(index) ? 1 : 0;
    sum += sample;
    ++count;
  }

  std::array<std::int64_t, kBounds.size()> up_to{};
  Duration sum{};
  std::int64_t count = 0;
};

// Since the agent started.
struct PodTimings {
  Histogram starts;  // From admission until every app container has a process.
  Histogram stops;   // From the beginning of a stop until the last process is gone.
};

}  // namespace podkeeper::agent
