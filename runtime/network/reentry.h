// How node ports and host ports obey the host's firewall, whichever program made it.
//
// DNAT comes before the input hook, where a firewall decides which ports are open, and would lead an outsider past it.
// So the rules leave an outsider's first packet alone until every other chain on that hook has accepted it. They then
// send it through a veth pair, and translate it when it comes in again. Connection tracking takes the later packets.
#pragma once

#include "base/result.h"
#include "runtime/protocol/network_protocol.h"
#include "runtime/protocol/network_slot.h"

namespace podkeeper::runtime {

Result<void> build_reentry(const Slot& slot, const Topology& topology);
// The way back to a packet's sender is by another device than the pair, which a strict rp_filter would not allow.
void loosen_source_check(const Slot& slot);
Result<void> remove_reentry(const Slot& slot);

}  // namespace podkeeper::runtime
