// Mount points that podkeeper makes among the host's files. Removing one would unmount it in every container, so each
// user holds a shared lock on it, and an extended attribute marks it as ours. Both outlast the agent, and work between
// nodes that share a machine.
#pragma once

#include "base/os/files.h"

namespace podkeeper::runtime {

// Makes it, and its parents, if need be. The descriptor is the lock, and is empty if the file is the host's own.
Result<UniqueFd> lock_mount_point(const Path& path, bool is_directory);

// Whether it is there only to be mounted on.
bool is_placeholder(const Path& path);
// For a path that is about to hold data: if it is one of ours, it becomes the host's.
Result<void> unmark_placeholder(const Path& path);

// Removes it and its parents, as far as they are ours, empty and locked by nobody.
void release_mount_point(const Path& path);

}  // namespace podkeeper::runtime
