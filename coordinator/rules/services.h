// What follows from a Service's endpoints.
#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

bool selects(const StoredObject& service, const StoredObject& pod);
bool is_withdrawn(const StoredObject& pod);
// For the nodes.
api::Service view_of(const StoredObject& service, const Cluster& cluster);

}  // namespace podkeeper::coordinator
