#pragma once

#include "coordinator/engine/writer.h"

namespace podkeeper::coordinator {

// Kubernetes' DeleteOptions, from the body or else from the query. What is not understood is refused, since the usual
// deletion is the one that takes the most with it.
ApiResult<Deletion> read_delete_options(JsonView body, const api::Request& request, const StoredObject& object);

}  // namespace podkeeper::coordinator
