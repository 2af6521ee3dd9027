// Our nftables table, as text for `nft`. No I/O.
#pragma once

#include <map>

#include "runtime/protocol/network_protocol.h"
#include "runtime/protocol/network_slot.h"

namespace podkeeper::runtime {

class Rules {
 public:
  Rules(const Slot& slot, const NetworkPlan& plan);

  // Each script is one transaction. This replaces whatever the table holds,
  std::string whole() const;
  // and this only what differs, which takes a fraction of the time. It is empty if nothing does.
  std::string changes_from(const Rules& old) const { return script_from(old.chains_); }
  static std::string removal(const Slot& slot);

 private:
  struct Chain {
    std::vector<std::string> rules;
    std::string hook;  // For a chain that the kernel calls;
    std::string map;   // and these two for one that a map leads to.
    std::string key;
  };
  using Chains = std::map<std::string, Chain>;

  void add_forward(const Forward& forward);
  void add_routing(const Topology& topology, const std::vector<Forward>& forwards);
  void add_guard(const Topology& topology);
  std::string script_from(const Chains& old) const;

  Slot slot_;
  Chains chains_;
};

}  // namespace podkeeper::runtime
