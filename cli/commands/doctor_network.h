#pragma once

#include "cli/clients/agent_client.h"
#include "cli/commands/findings.h"

namespace podkeeper::cli {

// What `doctor` says of the pods' network, the tunnel to the other nodes, and the host's firewalls. `nodes` is the
// list of Nodes, which only a coordinator's machine has.
void check_network(Findings& findings, const NodeStatus& node, JsonView nodes);

}  // namespace podkeeper::cli
