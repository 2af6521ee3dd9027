// Each looks at one object, and says what is to change. None does I/O or keeps any state.
#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

Plan control_replica_set(const StoredObject& set, const ClusterView& view);
Plan control_stateful_set(const StoredObject& set, const ClusterView& view);
Plan control_deployment(const StoredObject& deployment, const ClusterView& view);

Plan control_service(const StoredObject& service, const ClusterView& view);

Plan control_claim(const StoredObject& claim, const ClusterView& view);
Plan control_volume(const StoredObject& volume, const ClusterView& view);

Plan control_node(const StoredObject& node, const ClusterView& view);
Plan control_bound_pod(const StoredObject& pod, const ClusterView& view);
Plan schedule(const StoredObject& pod, const ClusterView& view);

// For an object of any kind: by its owners and its finalizers.
Plan collect_garbage(const StoredObject& item, const ClusterView& view);
Plan control_namespace(const StoredObject& ns, const ClusterView& view);
Plan control_event(const StoredObject& event, const ClusterView& view);

}  // namespace podkeeper::coordinator
