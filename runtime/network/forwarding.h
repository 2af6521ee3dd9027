// Forwarding, without making a router of a host that was none.
//
// With net.ipv4.ip_forward=1, a stranger on one of the host's links could reach its other networks, and Docker would
// leave its FORWARD chain open. So that setting is left alone. Forwarding is turned on for each device instead, and the
// rules let the devices on which it was off forward only to the pods.
#pragma once

#include <vector>

namespace podkeeper::runtime {

// Returns the indexes of the host's devices that forward only because of us.
std::vector<int> turn_forwarding_on();
void turn_forwarding_back();

}  // namespace podkeeper::runtime
