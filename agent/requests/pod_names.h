// What a pod is called, and how it finds others by name.
#pragma once

#include "agent/requests/environment.h"
#include "runtime/protocol/sandbox_spec.h"

namespace podkeeper::agent {

// For a pod with an address of its own.
std::string host_name_of(const Pod& pod, const PodInputs& inputs);
// Its /etc/resolv.conf, /etc/hosts and so on. A pod on the host's network has none that it does not need.
std::vector<runtime::FileOverride> file_overrides_for(const Pod& pod, const PodInputs& inputs);

}  // namespace podkeeper::agent
