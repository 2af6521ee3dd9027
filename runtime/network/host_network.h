#pragma once

#include "runtime/network/rules.h"

namespace podkeeper::runtime {

// Keeps the kernel's devices and rules as a plan says. Every call blocks.
class HostNetwork {
 public:
  explicit HostNetwork(Slot slot) : slot_{slot} {}

  // Does what has changed since the last plan. With `is_wary`, it also looks for what others have changed.
  NetworkReport apply(const NetworkPlan& plan, bool is_wary);
  Result<void> remove();

 private:
  Result<void> set_rules(const NetworkPlan& plan);

  Slot slot_;
  std::optional<Topology> built_;
  std::optional<Rules> rules_;
  std::vector<Forward> forwards_;  // The flows are as these say.
  std::uint32_t generation_ = 0;   // Unless another program has changed some rule since.
  bool has_bridge_ = false;
};

}  // namespace podkeeper::runtime
