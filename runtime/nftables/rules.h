// The node's nftables tables.
#pragma once

#include <memory>

#include "runtime/nftables/policy_rules.h"
#include "runtime/protocol/network_slot.h"

namespace podkeeper::runtime {

// On the first packet of a connection that we have forwarded, until it leaves. And on the connections of pods and
// nodes, for other firewalls to accept them by. Other programs use the lower bits.
inline constexpr std::uint32_t kMark = 0x0200'0000;

// Whether the forward's address may be one of this host's that outsiders reach.
bool faces_outside(const Forward& forward, const Topology& topology);

class Rules {
 public:
  // `policies` is null if there are none.
  // The devices with these indexes may forward only to the pods; see network/forwarding.h.
  Rules(const Slot& slot, const NetworkPlan& plan, std::shared_ptr<const PolicyRules> policies,
        const std::vector<int>& closed_devices, Instant now);

  // Each script is for one transaction. This makes the tables, which must not exist,
  std::string whole() const { return changes_from(Rules{slot_}); }
  // and this changes only what differs, which takes a fraction of the time. It is empty if nothing does.
  std::string changes_from(const Rules& old) const;

 private:
  explicit Rules(const Slot& slot) : slot_{slot} {}

  void add_forward(const Forward& forward, const Topology& topology, Instant now);
  std::string add_hold(Instant until, Instant now);
  void add_destination_nat(const NetworkPlan& plan);
  void add_source_nat(const NetworkPlan& plan);
  void add_guard(const Topology& topology, bool has_policies);
  void add_transit_guard(const std::vector<int>& closed_devices);
  void add_firewall_hooks(const NetworkPlan& plan);
  Table whole_ip_table() const;

  Slot slot_;
  std::shared_ptr<const PolicyRules> policies_;
  Table ip_;  // Without the fixed part of the policies.
  Table bridge_;
};

}  // namespace podkeeper::runtime
