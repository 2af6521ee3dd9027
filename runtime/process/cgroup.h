#pragma once

#include <sys/types.h>

#include "base/os/files.h"
#include "base/time.h"

namespace podkeeper::runtime {

// Destruction closes the descriptors and leaves the processes alone: pods outlive the agent.
class Cgroup {
 public:
  static Result<Cgroup> open(Path path);
  // Opens it if it exists.
  static Result<Cgroup> create(Path path);

  const Path& path() const { return path_; }
  int directory_fd() const { return directory_.get(); }
  // Polls POLLPRI when populated() may have changed.
  int events_fd() const { return events_.get(); }

  Result<void> write(std::string_view file, std::string_view value) const;
  bool populated() const;
  bool had_oom_kill() const;
  bool had_fork_refused() const;

  // These all include any cgroups that a container made below its own.
  Duration cpu_time() const;
  // In bytes. Without the memory controller, the sum of its processes' proportional shares.
  std::int64_t working_set() const;
  bool holds(pid_t pid) const;
  void signal_all(int signal) const;
  // Returns once SIGKILL is queued; events_fd() tells when the processes are gone.
  void kill() const;
  Result<void> remove() const;

 private:
  Cgroup(Path path, UniqueFd directory, UniqueFd events)
      : path_{std::move(path)}, directory_{std::move(directory)}, events_{std::move(events)} {}

  std::vector<pid_t> processes() const;

  Path path_;
  UniqueFd directory_;
  UniqueFd events_;
};

}  // namespace podkeeper::runtime
