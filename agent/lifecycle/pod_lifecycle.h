// Decides what a pod does next. No I/O and no clock: the simulator runs this very code.
#pragma once

#include "agent/pod/actions.h"
#include "agent/requests/environment.h"

namespace podkeeper::agent {

struct PodOutcome {
  std::optional<Instant> wake;
  bool needs_shim = false;  // The node launches shims in priority order.
  bool starting = false;    // A container is due and has not been reported yet.
};

// Appends what is to be done now, and marks it in the pod as requested.
PodOutcome decide(Pod& pod, const PodInputs& inputs, Moment now, Actions& actions);

// Says why one container cannot start, with an event if the reason is new.
void set_container_waiting(Pod& pod, std::size_t index, WaitReason wait_reason, Moment now);

}  // namespace podkeeper::agent
