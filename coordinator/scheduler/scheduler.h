#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// Chooses a node for a pod that needs one, preempts pods of lower priority for it, or says why it cannot be placed.
Plan schedule(const Pod& pod, const ClusterView& view);

}  // namespace podkeeper::coordinator
