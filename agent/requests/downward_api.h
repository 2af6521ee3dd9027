#pragma once

#include "agent/pod/pod.h"
#include "agent/settings/node_facts.h"

namespace podkeeper::agent {

// What the `fieldRef` or `resourceFieldRef` in `source` stands for. `container` is the one that it means if it names
// none.
Result<std::string> downward_value(JsonView source, const Pod& pod, std::string_view container, const NodeFacts& node);

}  // namespace podkeeper::agent
