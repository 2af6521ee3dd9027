// Our nftables table, as text for `nft`. No I/O.
#pragma once

#include <map>
#include <set>

#include "runtime/protocol/network_protocol.h"
#include "runtime/protocol/network_slot.h"

namespace podkeeper::runtime {

// On the first packet of a connection that we have forwarded, until it leaves. And on the connections of pods and
// nodes, for other firewalls to accept them by. Other programs use the lower bits.
inline constexpr std::uint32_t kMark = 0x0200'0000;

class Rules {
 public:
  // The devices with these indexes may forward only to the pods; see forwarding.h.
  Rules(const Slot& slot, const NetworkPlan& plan, const std::vector<int>& closed_devices);

  // Each script is one transaction. This replaces whatever the table holds,
  std::string whole() const;
  // and this only what differs, which takes a fraction of the time. It is empty if nothing does.
  std::string changes_from(const Rules& old) const { return script_from(old.chains_, old.elements_); }
  static std::string removal(const Slot& slot);

 private:
  struct Chain {
    std::vector<std::string> rules;
    std::string hook;  // For a chain that the kernel calls;
    std::string map;   // and these two for one that a map leads to.
    std::string key;
  };
  using Chains = std::map<std::string, Chain>;
  using Elements = std::set<std::pair<std::string, std::string>>;  // Each is a set's name, and a key in it.

  void add_forward(const Forward& forward, const Topology& topology);
  void add_destination_nat(const NetworkPlan& plan);
  void add_source_nat(const NetworkPlan& plan);
  void add_guard(const Topology& topology);
  void add_transit_guard(const std::vector<int>& closed_devices);
  void add_firewall_hooks(const NetworkPlan& plan);
  std::string script_from(const Chains& old, const Elements& old_elements) const;

  Slot slot_;
  Chains chains_;
  Elements elements_;
};

}  // namespace podkeeper::runtime
