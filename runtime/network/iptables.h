// Our rules in the filter table of iptables, where Docker and ufw drop by default what no rule accepts.
#pragma once

#include "runtime/protocol/network_protocol.h"

namespace podkeeper::runtime {

inline constexpr const char* kIptables = "iptables-nft";

// The arguments of the iptables commands that put our rules into each chain that drops by default, and leave them in no
// other. They go just before the default, so that every rule of the host's owner still comes first. `listing` is what
// `iptables -S` prints. No I/O.
std::vector<std::vector<std::string>> iptables_changes(std::string_view listing, bool wants_rules);

// All of these block.
bool uses_legacy_iptables();
// Returns what could not be done.
std::vector<ClosedFirewall> open_iptables();
void close_iptables();

}  // namespace podkeeper::runtime
