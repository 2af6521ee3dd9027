// Tells a folder that holds a pod's data from what is left in its place while its disk is not mounted. There are three
// kinds of evidence: the node's record of the mount that the folder was on, an extended attribute on each folder that
// has been used, and the disks that the host mounts at boot.
#pragma once

#include "base/result.h"
#include "runtime/protocol/sandbox_spec.h"

namespace podkeeper::runtime {

// Fails, and says what to do, if the data may be elsewhere. It changes nothing. `file_type` is the volume's.
Result<void> check_folder(const FolderGuard& guard, unsigned file_type);
// Notes that the folder, which exists now, is being used. A full disk keeps no pod from starting, so a failure only
// leaves this to the next start.
void remember_folder(const FolderGuard& guard);

}  // namespace podkeeper::runtime
