#pragma once

#include "runtime/network/tunnel.h"
#include "runtime/nftables/rules.h"

namespace podkeeper::runtime {

// Keeps the kernel's devices and rules as a plan says. Every call blocks.
class HostNetwork {
 public:
  struct Applied {
    NetworkReport report;
    bool must_settle = false;
  };

  HostNetwork(Slot slot, Path key_file) : slot_{slot}, tunnel_{slot, std::move(key_file)} {}

  // For the plans that follow.
  void isolate(Isolations isolations);
  // Does what has changed since the last plan. With `check_for_drift`, it also looks for what others have changed.
  Applied apply(NetworkPlan plan, bool check_for_drift);
  // Repeats what may be undone just after a device or a peer is added. True if there is no need to call it again.
  bool settle();
  Result<void> remove();

 private:
  Result<void> build_devices(const Topology& topology, bool needs_reentry);
  Result<void> set_rules(const NetworkPlan& plan);
  std::string removal_of_tables() const;

  Slot slot_;
  Tunnel tunnel_;
  std::optional<Topology> built_;
  Isolations isolations_;
  std::shared_ptr<const PolicyRules> policy_rules_;  // Null until they are worked out again.
  std::optional<Rules> rules_;
  std::vector<Forward> forwards_;  // Those that the kernel's tracked flows agree with.
  std::vector<int> closed_devices_;
  std::vector<ClosedFirewall> firewalls_;
  std::uint32_t generation_ = 0;      // The ruleset's, unless another program has changed a rule.
  bool are_firewalls_stale_ = false;  // They may have changed in a way that the generation does not show.
  bool has_bridge_ = false;
  bool has_reentry_ = false;
};

}  // namespace podkeeper::runtime
