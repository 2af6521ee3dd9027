#pragma once

#include "coordinator/model/api_error.h"
#include "coordinator/model/cluster.h"

namespace podkeeper::coordinator {

// Refuses a change to what is fixed when an object is made.
ApiResult<void> check_update(JsonView updated, const StoredObject& old);

}  // namespace podkeeper::coordinator
