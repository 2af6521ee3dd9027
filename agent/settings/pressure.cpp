#include "agent/settings/pressure.h"

namespace podkeeper::agent {

std::int64_t EvictionPolicy::hard_floor(Supply supply, std::int64_t capacity) const {
  for (const Threshold& threshold : thresholds) {
    if (threshold.supply == supply && !threshold.soft_grace) return threshold.floor(capacity);
  }
  return 0;
}

void Pressure::observe(const EvictionPolicy& policy, const Levels& levels, Instant now) {
  for (std::optional<Instant>& relieved_at : relieved_at_) {
    if (relieved_at <= now) relieved_at.reset();
  }
  shortage_.reset();
  crossed_at_.resize(policy.thresholds.size());
  for (std::size_t index = 0; index < crossed_at_.size(); ++index) {
    const Threshold& threshold = policy.thresholds[index];
    const auto supply = static_cast<std::size_t>(threshold.supply);
    const Level& level = levels.at(supply);
    const std::int64_t floor = threshold.floor(level.capacity);
    if (level.capacity == 0 || level.available >= floor) {
      crossed_at_[index].reset();
      continue;
    }
    crossed_at_[index] = crossed_at_[index].value_or(now);
    relieved_at_.at(supply) = now + policy.transition;
    const bool due = *crossed_at_[index] + threshold.soft_grace.value_or(0s) <= now;
    if (due && (!shortage_ || threshold.supply < shortage_->supply))
      shortage_ = {threshold.supply, level.available, floor};
  }
}

}  // namespace podkeeper::agent
