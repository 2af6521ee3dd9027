#pragma once

#include <map>
#include <optional>

#include "runtime/shim/crun.h"

namespace podkeeper::runtime {

// The start of a container's main process, from the fork until its program runs. The shim does not wait for that.
class Launch {
 public:
  explicit Launch(Spawning program) : program_{std::move(program)} {}
  explicit Launch(CrunCall call) : call_{std::move(call)} {}

  // Readable once outcome() is known; or -1 if a child's exit will decide it.
  int fd() const { return program_ ? program_->fd() : -1; }
  void child_exited(pid_t pid, int wait_status) { exits_.insert_or_assign(pid, wait_status); }

  // The pid of the main process, or why there is none. Absent until that is known, and not to be asked again then.
  std::optional<Result<pid_t>> outcome() const;
  // A short program can end before crun has said what its pid was.
  std::optional<int> wait_status_of(pid_t pid) const;
  void kill() const;

 private:
  const Spawning& child() const { return program_ ? *program_ : call_.value().crun(); }

  std::optional<Spawning> program_;
  std::optional<CrunCall> call_;
  std::map<pid_t, int> exits_;
};

}  // namespace podkeeper::runtime
