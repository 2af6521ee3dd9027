// Whether the node is short of memory or disk, by the kubelet's thresholds.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/time.h"

namespace podkeeper::agent {

// In the order in which shortages are dealt with.
enum class Supply : std::uint8_t { kMemory, kDisk, kInodes };

constexpr std::array<std::string_view, 3> names_of(Supply /*unused*/) {
  return {"memory.available", "nodefs.available", "nodefs.inodesFree"};
}

struct Level {
  std::int64_t available = 0;
  std::int64_t capacity = 0;  // 0 if it is unknown, or has no limit.
};
using Levels = std::array<Level, 3>;  // By supply.

struct Threshold {
  Supply supply = Supply::kMemory;
  std::int64_t amount = 0;
  double fraction = 0;
  std::optional<Duration> soft_grace;  // For how long it must be crossed before a pod is evicted.

  std::int64_t floor(std::int64_t capacity) const {
    return amount + static_cast<std::int64_t>(fraction * static_cast<double>(capacity));
  }
};

struct EvictionPolicy {
  std::vector<Threshold> thresholds{{.supply = Supply::kMemory, .amount = 100 << 20},
                                    {.supply = Supply::kDisk, .fraction = 0.10},
                                    {.supply = Supply::kInodes, .fraction = 0.05}};
  // Until an operator chooses thresholds, a pod is evicted only if that really helps, and a short disk keeps none
  // waiting.
  bool only_if_it_helps = true;
  Duration transition = 5min;  // Pressure counts as present until this long after it was last seen.
  Duration longest_grace = kLongestPeriod;

  std::int64_t hard_floor(Supply supply, std::int64_t capacity) const;
};

struct Shortage {
  Supply supply;
  std::int64_t available;
  std::int64_t floor;
};

class Pressure {
 public:
  void observe(const EvictionPolicy& policy, const Levels& levels, Instant now);

  // One that calls for an eviction now.
  const std::optional<Shortage>& shortage() const { return shortage_; }
  bool on(Supply supply) const { return relieved_at_.at(static_cast<std::size_t>(supply)).has_value(); }
  bool on_memory() const { return on(Supply::kMemory); }
  bool on_disk() const { return on(Supply::kDisk) || on(Supply::kInodes); }

 private:
  std::vector<std::optional<Instant>> crossed_at_;  // By threshold.
  std::array<std::optional<Instant>, 3> relieved_at_;
  std::optional<Shortage> shortage_;
};

}  // namespace podkeeper::agent
