#pragma once

#include "agent/control/control.h"
#include "api/node/usage.h"

namespace podkeeper::cli {

// Measures this machine and the running containers of these pods of it. It blocks for api::kUsageWindow.
// A pod is left out if none of its containers has a cgroup and runs throughout.
api::NodeUsage measure_usage(const std::vector<agent::PodListing>& pods);

}  // namespace podkeeper::cli
