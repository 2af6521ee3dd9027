#include "runtime/shim/shim.h"

#include <poll.h>
#include <sched.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/unix_socket.h"
#include "runtime/wire.h"

namespace podkeeper::runtime {

void Shim::run() {
  while (true) {
    read_signals();
    read_requests();
    accept_agent();
    std::optional<Instant> wake;
    for (auto& [name, container] : containers_) keep_earliest(wake, container.current->advance());
    set_urgent(false);
    report_changes();
    if (leaving_ && all_finished()) return;
    wait(wake);
  }
}

// The shims of a tier share one deadline. Without this, the last would queue behind the dying and the clearing up of
// all the others. Where real-time priority is not allowed, it does just that.
void Shim::set_urgent(bool urgent) {
  if (std::exchange(urgent_, urgent) == urgent) return;
  const sched_param priority{urgent ? 1 : 0};
  ::sched_setscheduler(0, (urgent ? SCHED_FIFO : SCHED_OTHER) | SCHED_RESET_ON_FORK, &priority);
}

void Shim::wait(std::optional<Instant> until) {
  std::vector<pollfd> entries{{listener_.get(), POLLIN, 0}, {signals_.get(), POLLIN, 0}};
  if (agent_) entries.push_back({agent_->fd(), agent_->events(), 0});
  for (const auto& [name, container] : containers_) container.current->add_poll_entries(entries);

  timespec timeout{};
  if (until) {
    // The kernel may oversleep by a thousandth of the timeout, so a long wait stops short and goes round again.
    const Duration left = std::max(*until - monotonic_now(), 0ns);
    set_urgent(left <= 100ms);
    const Duration sleep = urgent_ ? left : left - left / 100;
    timeout = {sleep / 1s, (sleep % 1s).count()};
  }
  ::ppoll(entries.data(), entries.size(), until ? &timeout : nullptr, nullptr);
}

void Shim::read_signals() {
  signalfd_siginfo signal{};
  while (::read(signals_.get(), &signal, sizeof signal) == sizeof signal) {
    if (signal.ssi_signo == SIGTERM) leave();
  }
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    for (auto& [name, container] : containers_) container.current->child_exited(pid, status);
  }
}

void Shim::read_requests() {
  if (!agent_) return;
  while (const auto message = agent_->receive()) {
    ShimRequest request;
    if (!from_wire(*message, request)) continue;
    if (request.start) start(std::move(*request.start));
    if (request.stop) {
      const auto found = containers_.find(request.stop->container);
      if (found != containers_.end() && found->second.current->status().run == request.stop->run) {
        found->second.current->stop(request.stop->times, request.stop->pre_stop);
      }
    }
    if (request.exit) leave();
  }
  if (agent_->closed()) agent_.reset();
}

void Shim::accept_agent() {
  UniqueFd connection = accept_connection(listener_.get());
  if (!connection) return;
  // The last words of the agent before must be part of what the new one is told.
  read_requests();
  agent_.emplace(std::move(connection));
  ShimReport everything{.leaving = leaving_};
  for (auto& [name, container] : containers_) {
    if (container.previous) everything.runs.push_back(*container.previous);
    container.reported = everything.runs.emplace_back(container.current->status());
  }
  agent_->send(to_wire(everything));
}

void Shim::start(StartRequest request) {
  if (leaving_) return;
  Container& container = containers_[request.container];
  if (container.current) {
    const RunStatus& last = container.current->status();
    if (!last.finished_at || request.run <= last.run) return;
    container.previous = last;
  }
  container.current = std::make_unique<ContainerRun>(std::move(request));
}

void Shim::leave() {
  leaving_ = true;
  for (auto& [name, container] : containers_) container.current->stop_with_own_grace();
}

void Shim::report_changes() {
  if (!agent_) return;
  agent_->flush();
  // Changes to an agent that is not reading are merged rather than queued.
  if (agent_->unsent_bytes() > 0) return;
  ShimReport changes{.leaving = leaving_};
  for (auto& [name, container] : containers_) {
    if (container.reported == container.current->status()) continue;
    container.reported = changes.runs.emplace_back(container.current->status());
  }
  if (!changes.runs.empty()) agent_->send(to_wire(changes));
}

bool Shim::all_finished() const {
  return std::ranges::all_of(containers_,
                             [](const auto& entry) { return entry.second.current->status().finished_at.has_value(); });
}

}  // namespace podkeeper::runtime
