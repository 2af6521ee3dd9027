#pragma once

#include "base/result.h"
#include "runtime/protocol/sandbox_spec.h"

namespace podkeeper::runtime {

// Applies fsGroup to the files that a claim holds, as its `group_change` says: the group owns them, and may read and
// write them. It follows no link and enters no mount. The top folder comes last, so an interrupted change is done
// again.
Result<void> give_to_group(const Volume& volume);

}  // namespace podkeeper::runtime
