#include "runtime/shim/launch.h"

#include <csignal>

namespace podkeeper::runtime {

std::optional<Result<pid_t>> Launch::outcome() const {
  const auto crun_status = wait_status_of(child().pid());
  if (call_ ? !crun_status : !child().is_over()) return std::nullopt;
  if (const auto executed = child().outcome(); !executed) return executed.error();
  if (!call_) return child().pid();
  if (const auto pid = call_->process(); pid && exit_code_of(crun_status.value()) == 0) return *pid;
  return Error{call_->error_line()};
}

std::optional<int> Launch::wait_status_of(pid_t pid) const {
  const auto found = exits_.find(pid);
  return found == exits_.end() ? std::nullopt : std::optional{found->second};
}

void Launch::kill() const {
  const pid_t pid = child().pid();
  if (exits_.contains(pid)) return;
  // It may not have made its process group yet.
  for (const pid_t target : {pid, -pid}) ::kill(target, SIGKILL);
}

}  // namespace podkeeper::runtime
