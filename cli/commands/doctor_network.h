#pragma once

#include "cli/clients/agent_client.h"
#include "cli/commands/findings.h"

namespace podkeeper::cli {

// What `doctor` says of the pods' network, the tunnel to the other nodes, and the host's firewalls.
void check_network(Findings& findings, const NodeStatus& node, const StateDir& state);

}  // namespace podkeeper::cli
