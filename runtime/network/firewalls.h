#pragma once

#include "runtime/protocol/network_protocol.h"

namespace podkeeper::runtime {

// Has the host's other firewalls accept the connections that our rules have marked, where that takes nothing but a rule
// in iptables, as with Docker and ufw. Returns those that still drop them. It blocks.
std::vector<ClosedFirewall> pass_firewalls();

}  // namespace podkeeper::runtime
