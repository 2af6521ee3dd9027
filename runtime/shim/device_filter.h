#pragma once

#include "base/result.h"

namespace podkeeper::runtime {

// From now on the cgroup's processes can open only the harmless devices that every container has. Root in a container
// may make any device file, the host's disks included, and crun leaves this to whoever manages the cgroup.
Result<void> restrict_devices(int cgroup);

}  // namespace podkeeper::runtime
