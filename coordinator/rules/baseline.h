#pragma once

#include "coordinator/model/cluster.h"

namespace podkeeper::coordinator {

// The first thing that makes a pod or a template privileged on any cluster; or nothing. That is what Kubernetes'
// baseline Pod Security Standard forbids, and podkeeper's own ways to the host.
std::string declared_privilege(JsonView pod);

// A Pod's document, or the template of what makes pods. Absent for any other object.
JsonView pod_in(const StoredObject& object);

}  // namespace podkeeper::coordinator
