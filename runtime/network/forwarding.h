// Forwarding, without making a router of a host that was none.
//
// With net.ipv4.ip_forward=1, a stranger on one of the host's links could reach its other networks, and Docker would
// leave its FORWARD chain open. So that setting is left alone. Forwarding is turned on for each device instead, and the
// rules let the devices on which it was off forward only to the pods.
#pragma once

#include <vector>

namespace podkeeper::runtime {

// The indexes of the host's devices that do not forward, or do so only because of us.
std::vector<int> devices_closed_to_forwarding();
// For our own devices, and for those of the host's that have these indexes.
void turn_forwarding_on(const std::vector<int>& guarded);
void turn_forwarding_back();

}  // namespace podkeeper::runtime
