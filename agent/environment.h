// A container's variables, from its manifest and the objects that it names.
#pragma once

#include <map>

#include "agent/config_store.h"
#include "agent/node_facts.h"
#include "agent/pod.h"

namespace podkeeper::agent {

// All that a pod's manifest can refer to.
struct Surroundings {
  const NodeFacts& node;
  const ConfigStore& config;
};

using Variables = std::map<std::string, std::string, std::less<>>;

struct Environment {
  Variables variables;
  std::vector<std::string> secrets;  // The values that came from a Secret.
};

Result<Environment> resolve_environment(JsonView container, const Pod& pod, const Surroundings& around);
// What an exec probe's command may refer to: as in the kubelet, a variable with `valueFrom` reads as empty.
Variables literal_variables(JsonView container);

// Replaces $(NAME) as Kubernetes does: in one pass, leaving unknown names, and reading $$ as $.
std::string expand_variables(std::string_view text, const Variables& variables);

}  // namespace podkeeper::agent
