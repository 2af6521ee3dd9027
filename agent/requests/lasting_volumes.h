// The volumes that may be on any disk: hostPaths and claims. Each function that takes a Volume completes it.
#pragma once

#include "agent/requests/environment.h"
#include "runtime/protocol/sandbox_spec.h"

namespace podkeeper::agent {

runtime::Volume resolve_host_path(runtime::Volume volume, JsonView source, const Pod& pod, const StateDir& state);

// `written` is an item of the pod's volumes.
inline bool is_claim(JsonView written) { return written["persistentVolumeClaim"] || written["ephemeral"]; }
// The claim's PersistentVolume.
Result<JsonView> bound_volume(JsonView written, const Pod& pod, const PodInputs& inputs);
// Adds the folders that must be there before any volume is made to `prerequisites`.
Result<runtime::Volume> resolve_claim(runtime::Volume volume, JsonView written, const Pod& pod, const PodInputs& inputs,
                                      std::vector<runtime::Volume>& prerequisites);

}  // namespace podkeeper::agent
