#pragma once

#include "agent/control/control.h"
#include "agent/node/node.h"

namespace podkeeper::agent {

// What `systemctl status` shows.
std::string status_line(const Node& node, const NodeStatus& status);

}  // namespace podkeeper::agent
