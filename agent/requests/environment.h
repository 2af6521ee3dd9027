// A container's variables, from its manifest and the objects that it names.
#pragma once

#include "agent/pod/config_store.h"
#include "agent/pod/network_view.h"
#include "agent/pod/pod.h"
#include "agent/settings/node_facts.h"

namespace podkeeper::agent {

// All that a pod's manifest can refer to.
struct PodInputs {
  const NodeFacts& node;
  const ConfigStore& config;
  const NetworkView& network;
};

using Variables = std::map<std::string, std::string, std::less<>>;

// Linux starts no program with more than this, and a small manifest can describe gigabytes.
inline constexpr std::size_t kLargestEnvironment = 2U << 20U;
inline Error environment_too_large() { return {"the command and its variables are larger than the limit of 2 MiB"}; }

struct Environment {
  Variables variables;
  std::set<std::string> secrets;  // The values that came from a Secret.
  std::size_t size = 0;           // Of all that was ever set.

  Result<void> set(const std::string& name, const std::string& value) {
    size += name.size() + value.size();
    if (size > kLargestEnvironment) return environment_too_large();
    variables.insert_or_assign(name, value);
    return {};
  }
};

Result<Environment> resolve_environment(JsonView container, const Pod& pod, const PodInputs& inputs);
// What an exec probe's command may refer to: as in the kubelet, a variable with `valueFrom` reads as empty.
Variables literal_variables(JsonView container);

// Replaces $(NAME) as Kubernetes does: in one pass, leaving unknown names, and reading $$ as $.
std::string expand_variables(std::string_view text, const Variables& variables);
Result<std::vector<std::string>> expand_words(JsonView words, const Variables& variables);

}  // namespace podkeeper::agent
