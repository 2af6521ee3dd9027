// The defaults that Kubernetes writes into a stored pod or template. Each only spells out what its absence means, so
// an object that an earlier release stored without them means the same.
#pragma once

#include "base/json.h"

namespace podkeeper::manifests {

// The imagePullPolicy of a container that names none.
const char* usual_pull_policy(JsonView container);

// Each takes a pod's spec, and leaves alone whatever is not of the right type.
void add_pod_defaults(json::value& spec);
// Not to a container that has a policy other than the default in the `live` spec.
void add_pull_policies(json::value& spec, JsonView live = {});
// Those that nearly every template gets, so that they are no part of its hash.
void remove_pod_defaults(json::value& spec);

}  // namespace podkeeper::manifests
