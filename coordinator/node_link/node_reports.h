// What a node may change: its own pods, and itself. No I/O.
#pragma once

#include "coordinator/engine/registry.h"
#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// With no uid it is the coordinator's own machine, and gets a new one.
void register_node(Registry& registry, const std::string& name, const std::string& uid);

// For an agent beside a coordinator, which needs no token. Where there may be several, each has a `machine` of its own,
// so that two hosts of one name cannot both run a node's pods.
ApiResult<void> seat_local_node(Registry& registry, const std::string& name, const std::string& machine);

// What it says of a pod that is not its own is passed over.
ApiResult<api::ReportReply> take_report(Registry& registry, const std::string& node, const api::NodeReport& report);

}  // namespace podkeeper::coordinator
