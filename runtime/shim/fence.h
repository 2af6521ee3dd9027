#pragma once

#include <sys/types.h>

#include <map>

#include "base/os/files.h"
#include "runtime/protocol/shim_protocol.h"

namespace podkeeper::runtime {

// Enforces a pod's lease, if it has one. The shim stops the containers in good order when it runs out. Should the
// shim be stuck by then, or die, a guard process kills their cgroups; should both die, the kernel kills their process
// groups.
class Fence {
 public:
  // A lease only ever gets longer.
  Result<void> renew(const LeaseRequest& request);
  // The time left until SIGKILL. Absent while the lease still lets the pod run.
  std::optional<Duration> check();
  // Readable when check() may have a new result.
  int fd() const { return alarm_.get(); }

  void kill_with_shim(const std::string& container, pid_t group);
  void child_exited(pid_t pid);

 private:
  Result<void> start_guard(const std::vector<std::string>& cgroups);

  std::optional<Lease> lease_;
  UniqueFd alarm_;
  UniqueFd guard_alarm_;
  UniqueFd lifeline_;
  pid_t guard_ = 0;
  std::map<std::string, Pipe> kill_pipes_;
};

}  // namespace podkeeper::runtime
