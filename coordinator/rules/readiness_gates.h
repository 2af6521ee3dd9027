// A pod's readinessGates: conditions that others set in its status, and that must be true for it to be Ready. Its node
// knows nothing of them, and reports Ready for the containers alone.
#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// On a pod whose gates count. One that an earlier release stored lacks it, and must not leave its Services at an
// upgrade.
inline constexpr std::string_view kGatedAnnotation = "podkeeper/readiness-gates";

// The conditions, with Ready as the gates among them allow it.
json::value with_gates_applied(const Pod& pod, JsonView conditions, WallTime now);

// The same for conditions that are about to replace the pod's, so that a report never makes it Ready for a moment.
json::value with_gates_kept_shut(const Pod& old, JsonView conditions);

}  // namespace podkeeper::coordinator
