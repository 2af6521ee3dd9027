// Gives out the nodes' ranges of pod addresses. What is taken is read from the nodes, so nothing can leak.
#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// The node's podCIDR, if that fits the settings.
std::optional<Ipv4Range> range_of(const Node& node, const api::NetworkSettings& settings);
// Of the ranges from that index on, the first that no node has.
std::optional<Ipv4Range> free_range(std::int64_t first, const Cluster& cluster, const api::NetworkSettings& settings);
json::value spec_with_range(const Ipv4Range& range);

}  // namespace podkeeper::coordinator
