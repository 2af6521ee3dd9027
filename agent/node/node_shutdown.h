// A pod as the shutdown plan sees it.
#pragma once

#include "agent/pod/pod.h"
#include "shutdown/plan.h"

namespace podkeeper::agent {

shutdown::Member shutdown_member(const Pod& pod);
// Leaves out containers that had ended before `since`.
std::vector<shutdown::Trace> shutdown_traces(const Pod& pod, Instant since);

}  // namespace podkeeper::agent
