// The lease that a StatefulSet gives its pods, and what it tells its operator when their nodes go away.
#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// For a new pod with this spec. An error if the set would have one that is too short for it.
Result<std::optional<Duration>> lease_for(JsonView set, JsonView pod_spec, const Settings& settings);

// Says so, if the pod is held up by a node or by the lack of one.
void explain_wait(const StoredObject& pod, const ClusterView& view, Plan& plan);
// Says that `next`, such as "db-2 is started", waits for the pod; unless that is only the moment which any start takes.
void explain_order(const StoredObject& pod, const std::string& next, const ClusterView& view, Plan& plan);
// True, and says why, if no pod may be made since a node has not reported after a restore.
bool explain_restore(const Cluster& cluster, Plan& plan);
// Says so, if its pods are not protected as the set asks.
void explain_leases(const StoredObject& set, const StoredObjects& pods, const ClusterView& view, Plan& plan);

}  // namespace podkeeper::coordinator
