// Turns a container's part of a manifest into what its shim needs.
#pragma once

#include "agent/pod/actions.h"
#include "agent/requests/environment.h"

namespace podkeeper::agent {

// The variable in which `podkeeper http-hook` finds its request, out of sight of `ps`.
inline constexpr const char* kHttpHookVariable = "PODKEEPER_HTTP_GET";

// The container's next run, or why it cannot have one yet. Its image, if it has one, has been fetched.
std::variant<StartRequest, WaitReason> start_request(const Pod& pod, std::size_t index, const PodInputs& inputs);
runtime::StopRequest stop_request(const Pod& pod, const StopContainer& stop, const NodeFacts& node);

}  // namespace podkeeper::agent
