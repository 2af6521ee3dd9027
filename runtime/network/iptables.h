// Our rules in the filter table of iptables, where Docker and ufw drop by default what no rule accepts.
#pragma once

#include "runtime/protocol/network_protocol.h"

namespace podkeeper::runtime {

struct IptablesOutcome {
  // The table `ip filter` of nftables is one that iptables can read, and has therefore been dealt with.
  bool owns_filter_table = false;
  std::vector<ClosedFirewall> undone;
};

// The arguments of the iptables commands that put our rules into each chain that drops by default, and leave them in no
// other. They go just before the default, so that every rule of the host's owner still comes first. `listing` is what
// `iptables -S` prints. No I/O.
std::vector<std::vector<std::string>> iptables_changes(std::string_view listing, bool wants_rules);

// All of these block.
bool uses_legacy_iptables();
IptablesOutcome open_iptables();
void close_iptables();

}  // namespace podkeeper::runtime
