#pragma once

#include "coordinator/maintenance/impact.h"

namespace podkeeper::coordinator {

// The pods that should go back to these nodes, which a roll has left empty. A pod whose successor cannot overlap with
// it goes only to undo a crowding of its own set.
std::vector<api::PodFate> plan_balance(const Nodes& rebooted, Means means, const Cluster& cluster);

}  // namespace podkeeper::coordinator
