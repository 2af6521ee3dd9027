// The lease that a StatefulSet gives its pods, and what it tells its operator when their nodes go away.
#pragma once

#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {

// The lease for a new pod of this template. It is an error if the set's lease is too short for that pod.
Result<std::optional<Duration>> lease_for(const StatefulSet& set, const PodTemplate& pod, const Settings& settings);

// Refuses a lease that is too short. If it is only the cluster's default, it warns; if the set had it before, it
// passes.
ApiResult<void> admit_lease(const Admission& set);

// Each of the rest adds an event to the plan. This one if the pod is held up by a node, or by the lack of one.
void explain_wait(const Pod& pod, const ClusterView& view, Plan& plan);
// That `next`, such as "db-2 is started", waits for the pod; unless the pod is only taking the usual time to start.
void explain_order(const Pod& pod, const std::string& next, const ClusterView& view, Plan& plan);
// Returns true if no pod may be made, because a node has not reported since a restore.
bool explain_restore(const Cluster& cluster, Plan& plan);
// If the pods' leases are not those that the set asks for.
void explain_leases(const StatefulSet& set, const Pods& pods, const ClusterView& view, Plan& plan);

}  // namespace podkeeper::coordinator
