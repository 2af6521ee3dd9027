// Turns a manifest's volumes and mounts into what a shim needs.
#pragma once

#include "agent/requests/environment.h"
#include "runtime/protocol/shim_protocol.h"

namespace podkeeper::agent {

struct PodVolumes {
  runtime::VolumesRequest request;
  // Why the first volume that is left out of the request is. One that a shim has made already keeps its files.
  std::string missing;
  bool lacks_api_access = false;
};

// Those that some container mounts. The one that the coordinator has added for the token can be left out.
PodVolumes resolve_volumes(const Pod& pod, const PodInputs& inputs, bool with_api_access);

Result<std::vector<runtime::Mount>> resolve_mounts(JsonView container, const Variables& variables, const Pod& pod,
                                                   const PodVolumes& resolved, const StateDir& state);

// Of the claims that it may write to, and that a pod on another node could have next.
std::vector<Path> shared_folders(const Pod& pod, const PodInputs& inputs);

// In normal form, and without a slash at the end.
std::string absolute_path(std::string_view path);
// Every path that one of its containers mounts something on.
std::vector<Path> mount_targets(const Pod& pod);

}  // namespace podkeeper::agent
