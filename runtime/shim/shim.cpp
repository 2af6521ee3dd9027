#include "runtime/shim/shim.h"

#include <poll.h>
#include <sched.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <tuple>

#include "base/os/unix_socket.h"
#include "runtime/protocol/wire.h"

namespace podkeeper::runtime {

constexpr Duration kUrgentTime = 100ms;

void Shim::run() {
  while (true) {
    read_signals();
    read_requests();
    while (UniqueFd connection = accept_connection(listener_.get()))
      callers_.push_back({MessageSocket{std::move(connection)}});
    callers_.remove_if([this](Caller& caller) { return !serve(caller); });
    std::optional<Instant> wake = watch_drain();
    const auto left = fence_.check();
    for (auto& [name, container] : containers_) {
      if (left) container.current->fence(*left);
      keep_earliest(wake, container.current->advance());
      const RunStatus& run = container.current->status();
      if (!run.is_launching && !std::exchange(container.dies_with_shim, true)) fence_.kill_with_shim(name, run.pid);
    }
    keep_earliest(wake, watch_freeze());
    set_urgent(false);
    report_changes();
    for (auto& [name, container] : containers_) container.current->release_sandbox();
    if (leaving_ && all_finished()) return;
    if (!advance_starts(wake)) wait(wake);
  }
}

// Takes real-time priority, where that is allowed, just before a deadline. The shims of a tier share one deadline, and
// the last would otherwise wait for a processor while the others' containers exit and are cleaned up.
void Shim::set_urgent(bool urgent) {
  if (std::exchange(urgent_, urgent) == urgent) return;
  const sched_param priority{urgent ? 1 : 0};
  ::sched_setscheduler(0, (urgent ? SCHED_FIFO : SCHED_OTHER) | SCHED_RESET_ON_FORK, &priority);
}

void Shim::wait(std::optional<Instant> until) {
  std::vector<pollfd> entries{{listener_.get(), POLLIN, 0}, {signals_.get(), POLLIN, 0}, {fence_.fd(), POLLIN, 0}};
  if (agent_) entries.push_back({agent_->fd(), agent_->events(), 0});
  if (!pending_.empty() && pending_.front().task) entries.push_back({pending_.front().task->fd(), POLLIN, 0});
  if (!pending_.empty() && pending_.front().sandbox) entries.push_back({network_.fd(), POLLIN, 0});
  if (freeze_) entries.push_back({freeze_->caller.fd(), POLLIN, 0});
  for (const Caller& caller : callers_) entries.push_back({caller.socket.fd(), POLLIN, 0});
  for (const auto& [name, container] : containers_) container.current->add_poll_entries(entries);

  timespec timeout{};
  if (until) {
    // A long wait stops short and goes round again: the kernel may oversleep by a thousandth of the timeout, and a shim
    // needs its turn on a processor before it can become urgent.
    const Duration left = std::max(*until - monotonic_now(), 0ns);
    const bool is_near = left <= kUrgentTime;
    set_urgent(is_near && !drain_);
    const Duration sleep = is_near ? left : left - std::max(left / 100, kUrgentTime);
    timeout = {sleep / 1s, (sleep % 1s).count()};
  }
  ::ppoll(entries.data(), entries.size(), until ? &timeout : nullptr, nullptr);
  if (std::ranges::none_of(entries, [](const pollfd& entry) { return (entry.revents & POLLPRI) != 0; })) return;
  for (auto& [name, container] : containers_) {
    Sandbox* sandbox = container.current->sandbox();
    if (sandbox != nullptr && sandbox->file_overrides() != nullptr) std::ignore = sandbox->file_overrides()->remount();
  }
}

std::optional<Instant> Shim::watch_drain() {
  if (!drain_) return std::nullopt;
  if (!drain_->is_over()) return monotonic_now() + Drain::kPeriod;
  drain_.reset();
  send_to_agent({.leaving = leaving_, .drained = true});
  return std::nullopt;
}

void Shim::read_signals() {
  signalfd_siginfo signal{};
  while (::read(signals_.get(), &signal, sizeof signal) == sizeof signal) {
    if (signal.ssi_signo == SIGTERM) leave();
  }
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    for (auto& [name, container] : containers_) container.current->child_exited(pid, status);
    fence_.child_exited(pid);
  }
}

void Shim::read_requests() {
  if (!agent_) return;
  while (const auto message = agent_->receive()) {
    ShimRequest request;
    if (!from_wire(*message, request)) continue;
    // A guard that has died and cannot be replaced now is tried again at the next renewal.
    if (request.renew) std::ignore = fence_.renew(*request.renew);
    if (request.start || request.stop) thaw();
    if (request.start) queue_start(std::move(*request.start));
    if (request.stop) stop(*request.stop);
    if (const auto updated = request.update ? prepare(*request.update) : Result<void>{}; !updated)
      report_failure("", updated.error());
    if (request.file_override) update_file_overrides(*request.file_override);
    if (request.drain) drain_.emplace(std::move(*request.drain));
    if (request.exit) leave();
  }
  if (agent_->closed()) agent_.reset();
}

// False once there is nothing more to do for it.
bool Shim::serve(Caller& caller) {
  const auto first = caller.process ? std::nullopt : caller.socket.receive();
  if (ShimRequest request; first && from_wire(*first, request)) {
    if (request.attach) {
      attach(std::move(caller.socket));
      return false;
    }
    if (request.freeze_until) {
      freeze(std::move(caller.socket), *request.freeze_until);
      return false;
    }
    if (request.console) {
      const auto wanted = containers_.find(request.console->container);
      if (wanted == containers_.end() || !wanted->second.current->attach(*request.console, caller.socket))
        caller.socket.send(to_wire(ExecResult{.error = "the container is not running"}));
      return false;
    }
    const auto found = request.exec ? containers_.find(request.exec->container) : containers_.end();
    if (found != containers_.end())
      caller.process = found->second.current->exec(*request.exec, caller.socket.take_descriptors());
    if (!caller.process) {
      caller.socket.send(to_wire(ExecResult{}));
      return false;
    }
  }
  if (!caller.process) return !caller.socket.closed();
  while (const auto message = caller.socket.receive()) {
    if (ShimRequest request; from_wire(*message, request) && request.resized) caller.process->note_resize();
  }
  if (caller.socket.closed()) caller.process->kill();
  if (caller.process->running()) return !caller.socket.closed();
  const HookStatus& ended = caller.process->status();
  caller.socket.send(to_wire(caller.process->failed_to_start() ? ExecResult{.error = ended.output}
                                                               : ExecResult{"", ended.exit_code, ended.output}));
  return false;
}

void Shim::attach(MessageSocket agent) {
  // The previous agent's last requests must be reflected in the report to the new one.
  read_requests();
  // The new one cannot be told of a start that has no run yet, and asks again if it wants it.
  pending_.clear();
  agent_ = std::move(agent);
  ShimReport everything{.leaving = leaving_, .is_frozen = freeze_.has_value()};
  for (auto& [name, container] : containers_) {
    if (container.previous) everything.runs.push_back(*container.previous);
    container.reported = everything.runs.emplace_back(container.current->status());
  }
  agent_->send(to_wire(everything));
  // Requests may have come together with `attach`, and would then wake no poll.
  read_requests();
}

void Shim::stop(const StopRequest& request) {
  const auto is_target = [&](const PendingStart& start) {
    return start.request.container == request.container && start.request.run == request.run;
  };
  if (pending_.remove_if(is_target) > 0) return send_to_agent({.fenced_starts = {request.container}});
  const auto found = containers_.find(request.container);
  if (found != containers_.end() && found->second.current->status().run == request.run)
    found->second.current->stop(request);
}

Result<void> Shim::prepare(const VolumesRequest& request) {
  redactor_.learn(request.secrets);
  return volumes_.prepare(request.volumes);
}

void Shim::update_file_overrides(const FileOverridesRequest& request) {
  for (PendingStart& start : pending_) start.newer_file_overrides = request;
  for (auto& [name, container] : containers_) {
    Sandbox* sandbox = container.current->sandbox();
    const auto set = sandbox != nullptr ? sandbox->set_file_overrides(request.file_overrides) : Result<void>{};
    if (!set) report_failure("", {"/etc: " + set.error().message});
  }
}

void Shim::report_failure(const std::string& container, const Error& error, bool is_of_network) {
  send_to_agent({.mount_failures = {MountFailure{container, redactor_.clean(error.message), is_of_network}}});
}

void Shim::send_to_agent(const ShimReport& report) {
  if (agent_) agent_->send(to_wire(report));
}

void Shim::leave() {
  leaving_ = true;
  for (const PendingStart& start : std::exchange(pending_, {}))
    send_to_agent({.fenced_starts = {start.request.container}, .leaving = true});
  for (auto& [name, container] : containers_) container.current->stop_with_own_grace();
}

void Shim::report_changes() {
  if (!agent_) return;
  agent_->flush();
  // Changes to an agent that is not reading are merged rather than queued.
  if (agent_->unsent_bytes() > 0) return;
  ShimReport changes{.leaving = leaving_};
  for (auto& [name, container] : containers_) {
    if (const std::string problem = container.current->take_log_problem(); !problem.empty())
      changes.log_problems.push_back(
          std::string{"Log shippers miss output of container "}.append(name).append(": ").append(problem));
    if (container.current->status().is_launching || container.reported == container.current->status()) continue;
    container.reported = changes.runs.emplace_back(container.current->status());
  }
  if (!changes.runs.empty() || !changes.log_problems.empty()) agent_->send(to_wire(changes));
}

bool Shim::all_finished() const {
  return std::ranges::all_of(containers_,
                             [](const auto& entry) { return entry.second.current->status().finished_at.has_value(); });
}

}  // namespace podkeeper::runtime
