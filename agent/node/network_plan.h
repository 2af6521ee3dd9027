#pragma once

#include "agent/node/node.h"

namespace podkeeper::agent {

// The devices, rules and names that follow from what a node knows. For a node that wants its network.
runtime::NetworkPlan plan_network(const Node& node);

}  // namespace podkeeper::agent
