// The programs that copy a volume's files, each with all that they keep: owners, modes, links, holes, ACLs and xattrs.
#pragma once

#include "runtime/process/spawn.h"
#include "runtime/process/tool.h"
#include "runtime/volumes/listing.h"

namespace podkeeper::runtime {

// Fails, and names the package, unless the program is installed.
Result<void> require_tool(const std::string& name);

// rsync, between two folders of this machine. While the source `is_in_use`, files may vanish or shrink under it.
Tool local_rsync(const Path& from, const Listing& files, const Path& to, bool is_in_use);
// rsync, to an rsync_receiver() that the shell command `connect` reaches by its standard input and output.
Tool rsync_sender(const Path& from, const Listing& files, const std::string& connect, bool is_in_use);
// rsync's own daemon mode, for one connection on its standard input and output. It takes whatever options the sender
// needs, and can write to nothing but `to`. The configuration is written to a file beside that.
Result<SpawnOptions> rsync_receiver(const Path& to, const Path& configuration);
bool is_rsync_success(int exit_code, bool is_in_use);

// Whether files of `from` can share their blocks with copies in `to`, as on XFS and Btrfs.
bool can_clone(const Path& from, const Path& to);
// Such a copy takes neither room nor much time. `to` must not exist.
Tool cloner(const Path& from, const Path& to);

}  // namespace podkeeper::runtime
