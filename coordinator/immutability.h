#pragma once

#include "coordinator/cluster.h"
#include "coordinator/refusal.h"

namespace podkeeper::coordinator {

// Refuses a change to what is fixed when an object is made.
Answer<void> check_update(JsonView updated, const Item& old);

}  // namespace podkeeper::coordinator
