#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// Deletes an object of any kind whose owners are gone, and works off the finalizers `orphan` and `foregroundDeletion`.
Plan collect_garbage(const StoredObject& object, const ClusterView& view);

}  // namespace podkeeper::coordinator
