// Freezing a pod for a backup. The shim does it, so that the pod thaws whichever other process dies.
#include <tuple>

#include "runtime/protocol/wire.h"
#include "runtime/shim/shim.h"

namespace podkeeper::runtime {

bool Shim::is_starting_or_stopping() const {
  return leaving_ || !pending_.empty() || std::ranges::any_of(containers_, [](const auto& entry) {
           const RunStatus& run = entry.second.current->status();
           return !run.finished_at && (run.is_launching || run.stop);
         });
}

void Shim::freeze(MessageSocket caller, Instant until) {
  if (freeze_ || is_starting_or_stopping()) return;
  freeze_.emplace(Freeze{std::move(caller), until});
  send_to_agent({.leaving = leaving_, .is_frozen = true});
  for (const auto& [name, container] : containers_) {
    if (const auto frozen = container.current->set_frozen(true); !frozen) {
      freeze_->caller.send(to_wire(ExecResult{.error = frozen.error().message}));
      return thaw();
    }
  }
  freeze_->caller.send(to_wire(ExecResult{.exit_code = 0}));
}

std::optional<Instant> Shim::watch_freeze() {
  if (!freeze_) return std::nullopt;
  std::ignore = freeze_->caller.receive();
  if (!freeze_->caller.closed() && monotonic_now() < freeze_->until && !is_starting_or_stopping())
    return freeze_->until;
  thaw();
  return std::nullopt;
}

// The caller is told first, so that it never takes a copy for whole which the pod has written to.
void Shim::thaw() {
  if (!freeze_) return;
  freeze_.reset();
  // Only a cgroup that is gone, or was never there, refuses.
  for (const auto& [name, container] : containers_) std::ignore = container.current->set_frozen(false);
  send_to_agent({.leaving = leaving_, .is_frozen = false});
}

}  // namespace podkeeper::runtime
