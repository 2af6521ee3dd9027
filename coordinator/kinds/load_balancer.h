// Services of the type LoadBalancer. The coordinator gives each port to one Service; each node then opens it, unless a
// pod or a program has it there, and reports which.
#pragma once

#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {

// Sets the annotations that the server keeps.
void mark_load_balancer(const Admission& service);
// Takes the ports that are free, keeps the status, and explains what is not open.
void control_load_balancer(const Service& service, const Cluster& cluster, Plan& plan);
// A Trigger for Services, one of which may have given up a port.
void wake_waiting_balancers(const Change& change, const ClusterView& view, Wakes& wakes);

}  // namespace podkeeper::coordinator
