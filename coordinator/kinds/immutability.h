#pragma once

#include "coordinator/model/cluster.h"
#include "coordinator/model/refusal.h"

namespace podkeeper::coordinator {

// Refuses a change to what is fixed when an object is made.
Answer<void> check_update(JsonView updated, const Item& old);

}  // namespace podkeeper::coordinator
