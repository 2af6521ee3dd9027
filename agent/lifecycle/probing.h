// When a container's probes run, and what their results mean for it. No I/O and no clock.
#pragma once

#include "agent/pod/actions.h"

namespace podkeeper::agent {

struct ProbeResult {
  enum class Verdict : std::uint8_t {
    kPassed,
    kFailed,
    kCannotRun,  // It says nothing of the container, which is therefore not killed for it.
    kTooLate,    // The container had ended.
  };

  Verdict verdict = Verdict::kPassed;
  std::string detail;
};

// Moves the container on through its stages, and asks for the probes that are due. Returns when more will be.
std::optional<Instant> watch_health(Pod& pod, std::size_t index, Moment now, Actions& actions);

// False if it leaves nothing to decide, as nearly every result does.
bool observe_probe(Pod& pod, const RunProbe& probe, const ProbeResult& result, Moment now);

// No probe runs while the pod is frozen, and none counts that was under way then.
void observe_freeze(Pod& pod, bool is_frozen);

}  // namespace podkeeper::agent
