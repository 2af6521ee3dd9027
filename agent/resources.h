#pragma once

#include <algorithm>
#include <cstdint>

#include "base/json.h"
#include "manifests/quantity.h"

namespace podkeeper::agent {

// Zero if it is absent.
inline manifests::Quantity amount_of(JsonView quantity) {
  return manifests::Quantity::parse(quantity.text()).value_or(manifests::Quantity{});
}

// Amounts are capped far above any machine's, so that sums of them cannot overflow.
struct Resources {
  static constexpr std::int64_t kMost = std::int64_t{1} << 60U;

  std::int64_t cpu = 0;     // In thousandths of a core.
  std::int64_t memory = 0;  // In bytes, as is the disk.
  std::int64_t disk = 0;

  // From a map such as a container's `requests`.
  static Resources of(JsonView list) {
    return {std::min(amount_of(list["cpu"]).millis(), kMost), std::min(amount_of(list["memory"]).units(), kMost),
            std::min(amount_of(list["ephemeral-storage"]).units(), kMost)};
  }

  bool operator==(const Resources&) const = default;

  Resources operator+(const Resources& other) const {
    return {std::min(cpu + other.cpu, kMost), std::min(memory + other.memory, kMost),
            std::min(disk + other.disk, kMost)};
  }

  Resources operator-(const Resources& other) const {
    return {cpu - std::min(cpu, other.cpu), memory - std::min(memory, other.memory), disk - std::min(disk, other.disk)};
  }

  Resources at_least(const Resources& other) const { return *this + (other - *this); }
};

}  // namespace podkeeper::agent
