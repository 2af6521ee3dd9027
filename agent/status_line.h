#pragma once

#include "agent/control.h"
#include "agent/node.h"

namespace podkeeper::agent {

// What `systemctl status` shows.
std::string status_line(const Node& node, const NodeStatus& status);

}  // namespace podkeeper::agent
