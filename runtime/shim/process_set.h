#pragma once

#include "runtime/process/cgroup.h"
#include "runtime/protocol/shim_protocol.h"

namespace podkeeper::runtime {

// All the processes of one run: its cgroup or, on a host that grants none, the process group of its main process.
class ProcessSet {
 public:
  Result<void> prepare(const StartRequest& request);
  Result<void> limit(const std::vector<CgroupSetting>& settings) const;
  void set_leader(pid_t pid) { leader_ = pid; }

  // Both are -1 without a cgroup.
  int cgroup_fd() const { return cgroup_ ? cgroup_->directory_fd() : -1; }
  int events_fd() const { return cgroup_ ? cgroup_->events_fd() : -1; }

  bool empty() const;
  bool had_oom_kill() const { return cgroup_ && cgroup_->had_oom_kill(); }
  bool had_fork_refused() const { return cgroup_ && cgroup_->had_fork_refused(); }
  Result<void> set_frozen(bool is_frozen) const;
  void terminate() const;
  void kill() const;
  void release();

 private:
  std::optional<Cgroup> cgroup_;
  pid_t leader_ = 0;
};

}  // namespace podkeeper::runtime
