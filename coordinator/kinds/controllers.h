// Each looks at one object, and says what is to change. None does I/O or keeps any state.
#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

Plan control_replica_set(const Item& set, const World& world);
Plan control_stateful_set(const Item& set, const World& world);
Plan control_deployment(const Item& deployment, const World& world);

Plan control_service(const Item& service, const World& world);

Plan control_claim(const Item& claim, const World& world);
Plan control_volume(const Item& volume, const World& world);

Plan control_node(const Item& node, const World& world);
Plan control_bound_pod(const Item& pod, const World& world);
Plan schedule(const Item& pod, const World& world);

// For an object of any kind: by its owners and its finalizers.
Plan collect_garbage(const Item& item, const World& world);
Plan control_namespace(const Item& space, const World& world);
Plan control_event(const Item& event, const World& world);

}  // namespace podkeeper::coordinator
