// A container's way to the cluster's API. None of it may keep a container from starting.
#pragma once

#include "agent/requests/environment.h"

namespace podkeeper::agent {

// Why the container starts without the volume that the coordinator has added for its token; or nothing.
std::string token_mount_problem(const Pod& pod, std::size_t index, const NodeFacts& node);
// Whether a shim's error may be about that volume.
bool is_about_token_mount(std::string_view error);

// The Service `kubernetes` as this pod can reach it. Absent for a pod from the node's directory.
std::optional<api::Service> api_service_for(const Pod& pod, const PodInputs& inputs);

}  // namespace podkeeper::agent
