// Keeps a right in a namespace from being root on a node. An object is *privileged* if whoever could write it, or enter
// it, could take a node over. Only a cluster administrator may, unless one has labelled its namespace as privileged.
#pragma once

#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {

// Refuses to let the user create, change or enter the object, if it is privileged.
ApiResult<void> check_privileges(const User& user, const StoredObject& object, const Cluster& cluster);

// Refuses to let the user delete a privileged workload, or such a pod that no controller would make again. They could
// otherwise change what it mounts before an administrator brings it back.
ApiResult<void> check_privileged_deletion(const User& user, const StoredObject& object, const Cluster& cluster);

// Whether these rules apply to what the user does in the namespace.
bool is_confined(const User& user, const std::string& ns, const Cluster& cluster);

// Checks the new version of an object, and sets or clears its api::kConfinedAnnotation. `make` gives the object's view.
ApiResult<void> admit_privileges(const Admission& write, StoredObjectPtr (*make)(json::value, Instant));

}  // namespace podkeeper::coordinator
