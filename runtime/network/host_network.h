#pragma once

#include "base/result.h"
#include "runtime/network/rules.h"

namespace podkeeper::runtime {

// Keeps the kernel's devices and rules as a plan says. Every call blocks.
class HostNetwork {
 public:
  explicit HostNetwork(Slot slot) : slot_{slot} {}

  // Does what has changed since the last plan. With `check_for_drift`, it also looks for what others have changed.
  NetworkReport apply(const NetworkPlan& plan, bool check_for_drift);
  Result<void> remove();

 private:
  Result<void> set_rules(const NetworkPlan& plan);

  Slot slot_;
  std::optional<Topology> built_;
  std::optional<Rules> rules_;
  std::vector<Forward> forwards_;  // Those that the kernel's tracked flows agree with.
  std::uint32_t generation_ = 0;   // The ruleset's, unless another program has changed a rule.
  bool has_bridge_ = false;
};

}  // namespace podkeeper::runtime
