#pragma once

#include <sys/mount.h>

#include "tests/support/system.h"

namespace podkeeper::testing {

// Mounts a file over one of the machine's, for as long as it lives. The test must have entered its private namespaces.
class StandIn {
 public:
  StandIn(Path target, const std::string& content) : target_{std::move(target)} {
    write_text(folder_ / "file", content);
    shell("cd " + folder_.path().native() + "; chmod 755 file; mount --bind file " + target_.native());
  }
  StandIn(const StandIn&) = delete;
  ~StandIn() { ::umount2(target_.c_str(), MNT_DETACH); }

 private:
  TempDir folder_;
  Path target_;
};

}  // namespace podkeeper::testing
