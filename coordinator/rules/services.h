#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// On a slice: the EndpointState of each withdrawn pod, by its uid, as JSON. The slice's conditions cannot express that.
inline constexpr std::string_view kWithdrawnAnnotation = "podkeeper/withdrawn";

// The Service together with its slices, as the nodes are sent it.
api::Service service_for_nodes(const Service& service, const Cluster& cluster);

}  // namespace podkeeper::coordinator
