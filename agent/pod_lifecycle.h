// Decides what a pod does next. No I/O and no clock: the simulator runs this very code.
#pragma once

#include "agent/actions.h"

namespace podkeeper::agent {

struct PodOutlook {
  std::optional<Instant> wake;
  bool needs_shim = false;  // The node launches shims in priority order.
  bool starting = false;    // A container is due and has not been reported yet.
};

// Appends what is to be done now, and marks it in the pod as requested.
PodOutlook decide(Pod& pod, Instant now, Actions& actions);

runtime::StopTimes stop_times(const StopOrder& order, Duration grace, const ContainerSpec& container);

}  // namespace podkeeper::agent
