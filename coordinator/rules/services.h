// What follows from a Service's endpoints.
#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

bool selects(const Item& service, const Item& pod);
bool is_withdrawn(const Item& pod);
// For the nodes.
api::Service view_of(const Item& service, const Cluster& cluster);

}  // namespace podkeeper::coordinator
