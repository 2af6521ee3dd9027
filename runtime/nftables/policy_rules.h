// The rules for network policies.
//
// Every node checks both ends of each connection that it forwards, wherever their pods are. A node knows its own pods
// at first hand, and the others' only from the coordinator, so one of the two checks always has the truth about a pod
// that is new, or that has a dead one's address.
//
// Each packet that a connection's client sends is checked, and not only the first, so that a policy also holds for
// the connections that are open. A node's own traffic with its pods is not forwarded, and so is always allowed.
#pragma once

#include "runtime/nftables/table.h"
#include "runtime/protocol/network_protocol.h"

namespace podkeeper::runtime {

// To the table of the family ip.
void add_policy_rules(Table& table, const PolicyPlan& plan, const Topology& topology);

// The table of the family bridge. It lets these pods send only to the node, and only under their own addresses, so that
// none gets round the rules above.
Table sender_checks(const std::vector<Ipv4>& pods);

}  // namespace podkeeper::runtime
