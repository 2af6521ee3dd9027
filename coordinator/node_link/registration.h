// How a Node comes to exist. No I/O.
#pragma once

#include "coordinator/auth/authority.h"
#include "coordinator/engine/writer.h"

namespace podkeeper::coordinator {

// With no uid it is the coordinator's own machine, and gets a new one.
void register_node(Writer& writer, const std::string& name, const std::string& uid);

// Registers the node, unless it is registered already with this very key, and gives it a certificate.
ApiResult<api::NodeCertificate> join_node(Writer& writer, const Authority& authority, const std::string& name,
                                          const std::string& public_key);

// For an agent beside a coordinator, which needs no token. Where there may be several, each has a `machine` of its own,
// so that two hosts of one name cannot both run a node's pods.
ApiResult<void> register_local_node(Writer& writer, const std::string& name, const std::string& machine);

}  // namespace podkeeper::coordinator
