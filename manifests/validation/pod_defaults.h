// The defaults that Kubernetes writes into a stored pod or template. Each only spells out what its absence means, so
// an object that an earlier release stored without them means the same.
#pragma once

#include "base/json.h"

namespace podkeeper::manifests {

// Each takes a pod's spec, and leaves alone whatever is not of the right type.
void add_pod_defaults(json::value& spec);
void add_pull_policies(json::value& spec);
// So that templates are compared and hashed alike with and without them.
void remove_pod_defaults(json::value& spec);

}  // namespace podkeeper::manifests
