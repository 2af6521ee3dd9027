#pragma once

#include "base/os/files.h"

namespace podkeeper::runtime {

// Moves the calling thread into the network namespace of a pod's shim, which is the pod's; sockets that are open stay
// where they were made. It works with a shim of any release, and blocks for up to 10 s if the shim does not answer.
// Returns a socket that becomes readable when the shim exits.
Result<UniqueFd> enter_pod_network(const Path& shim_socket, bool has_own_address);

}  // namespace podkeeper::runtime
