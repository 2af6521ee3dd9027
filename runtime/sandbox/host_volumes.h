#pragma once

#include "base/result.h"
#include "runtime/protocol/sandbox_spec.h"

namespace podkeeper::runtime {

// Checks a pod's hostPath volumes and claims, makes those that are new, and gives claims to their group. It blocks for
// as long as their disks do.
Result<void> prepare_host_volumes(const std::vector<Volume>& volumes);

}  // namespace podkeeper::runtime
