// Gives out the Services' addresses and node ports, and the nodes' ranges. What is taken is read from the objects
// themselves, so nothing can leak or need repair.
#pragma once

#include "coordinator/model/api_error.h"
#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// A manifest that never named what the server gave it cannot remove that when it changes the type.
void drop_stale_allocations(json::value& written, const StoredObject& old);
// Fills in a valid Service. `old` is null for a new one.
ApiResult<void> complete_service(json::value& service, const StoredObject* old, const ClusterView& view);

// Its own, if that fits the settings.
std::optional<Ipv4Range> range_of(const StoredObject& node, const api::NetworkSettings& settings);
// Of the ranges from that index on, the first that no node has.
std::optional<Ipv4Range> free_range(std::int64_t first, const Cluster& cluster, const api::NetworkSettings& settings);
json::value spec_with_range(const Ipv4Range& range);

}  // namespace podkeeper::coordinator
