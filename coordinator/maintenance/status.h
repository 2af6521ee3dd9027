// What `podkeeper status` shows, and the same for Prometheus.
#pragma once

#include "api/maintenance/status.h"
#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

api::ClusterStatus status_of(const ClusterView& view);
// What a node may know: its own summary, and its own problems.
api::ClusterStatus status_for_node(const Node& node, const ClusterView& view);
// In Prometheus' text format.
std::string metrics_page(const ClusterView& view);

}  // namespace podkeeper::coordinator
