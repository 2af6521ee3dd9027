// The bridge, its routes, and each pod's veth pair.
#pragma once

#include "runtime/network/links.h"
#include "runtime/protocol/network_protocol.h"
#include "runtime/protocol/network_slot.h"

namespace podkeeper::runtime {

// Changes only what differs from the topology, and nothing if a range clashes with a route of the host.
Result<void> build_bridge(const Slot& slot, const Topology& topology);

// Whether the device is named like the host's end of a pod's veth pair.
bool is_port_name(const std::string& device);

// Makes the pod's veth pair, which the kernel removes with the pod's namespace.
Result<void> connect_pod(const Slot& slot, Ipv4 gateway, Ipv4 address, int pod_namespace, const Links& inside);

}  // namespace podkeeper::runtime
