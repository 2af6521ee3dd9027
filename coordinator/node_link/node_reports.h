// What a node may change: its own pods, and itself. No I/O.
#pragma once

#include "coordinator/engine/writer.h"

namespace podkeeper::coordinator {

// Whatever the node says of a pod that is not its own is ignored.
ApiResult<api::ReportReply> take_report(Writer& reporter, const std::string& node, const api::NodeReport& report);

}  // namespace podkeeper::coordinator
