// Gives out the Services' addresses and node ports. What is taken is read from the Services
// themselves, so nothing can leak or need repair.
#pragma once

#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {

// An update that changes the type drops what the server gave the old type. A manifest that never named it could not.
void drop_stale_allocations(json::value& written, const StoredObject& old);
ApiResult<void> allocate_addresses(const Admission& service);

}  // namespace podkeeper::coordinator
