#include "runtime/shim/container_run.h"

#include <poll.h>

#include "runtime/spawn.h"

namespace podkeeper::runtime {
namespace {

constexpr int kStartErrorCode = 128;
// The end is kept, since that is where a program says why it failed.
constexpr std::size_t kHookOutputKept = 4096;
// Each report makes the agent write to the disk that has just proved full.
constexpr Duration kDropReportInterval = 10s;

}  // namespace

ContainerRun::ContainerRun(StartRequest request) : request_{std::move(request)}, log_{request_.log, request_.run} {
  status_.container = request_.container;
  status_.run = request_.run;
  status_.started_at = monotonic_now();
  status_.started_wall = wall_now();
  if (const auto pid = start_main_process()) {
    status_.pid = main_pid_ = *pid;
    processes_.set_leader(*pid);
  } else {
    status_.start_error = pid.error().message;
    status_.exit_code = kStartErrorCode;
  }
}

Result<pid_t> ContainerRun::start_main_process() {
  if (auto prepared = processes_.prepare(request_); !prepared) return prepared.error();
  const auto out = stdout_.open([this](std::string_view text) { log_.write(Stream::kStdout, text, wall_now()); });
  if (!out) return out.error();
  const auto err = stderr_.open([this](std::string_view text) { log_.write(Stream::kStderr, text, wall_now()); });
  if (!err) return err.error();
  return spawn({.argv = request_.argv,
                .environment = request_.environment,
                .working_dir = request_.working_dir,
                .descriptors = {-1, out->get(), err->get()},
                .cgroup = processes_.cgroup_fd(),
                .contained = true});
}

Result<pid_t> ContainerRun::start_hook(const HookCommand& command) {
  const auto output = hook_output_.open([this](std::string_view text) {
    hook_text_ += text;
    if (hook_text_.size() > kHookOutputKept) hook_text_.erase(0, hook_text_.size() - kHookOutputKept);
  });
  if (!output) return output.error();
  const bool helper = !command.helper_environment.empty();
  return spawn({.argv = command.argv,
                .environment = helper ? command.helper_environment : request_.environment,
                .working_dir = helper ? "/" : request_.working_dir,
                .descriptors = {-1, output->get(), output->get()},
                .cgroup = helper ? -1 : processes_.cgroup_fd(),
                .contained = true});
}

void ContainerRun::stop(const StopTimes& times, const std::optional<HookCommand>& pre_stop) {
  if (status_.finished_at) return;
  if (status_.stop) {
    status_.stop = status_.stop->tightened_by(times);
    return;
  }
  status_.stop = times;
  status_.stop_began_at = monotonic_now();
  if (!pre_stop || main_pid_ == 0) return;
  if (const auto pid = start_hook(*pre_stop)) {
    hook_pid_ = *pid;
    status_.pre_stop = HookStatus{};
  } else {
    status_.pre_stop = HookStatus{monotonic_now(), kStartErrorCode, pid.error().message};
  }
}

void ContainerRun::stop_with_own_grace() {
  const Instant now = monotonic_now();
  if (!status_.stop) stop({now, now, now + request_.grace}, std::nullopt);
}

void ContainerRun::child_exited(pid_t pid, int wait_status) {
  if (pid == main_pid_) {
    main_pid_ = 0;
    status_.exit_code = exit_code_of(wait_status);
    if (hook_pid_ != 0) ::kill(-hook_pid_, SIGKILL);
  } else if (pid == hook_pid_) {
    hook_pid_ = 0;
    const int code = exit_code_of(wait_status);
    const bool cut_off = code == 128 + SIGKILL && (main_pid_ == 0 || status_.killed_at);
    // Not closed before the container ends: what the hook left running in the background must not get SIGPIPE.
    hook_output_.drain();
    status_.pre_stop = HookStatus{monotonic_now(), cut_off ? std::nullopt : std::optional{code}, hook_text_};
  }
}

std::optional<Instant> ContainerRun::advance() {
  if (status_.finished_at) return std::nullopt;
  for (OutputPipe* pipe : {&stdout_, &stderr_, &hook_output_}) pipe->read();
  if (monotonic_now() >= next_drop_report_) note_dropped_output();
  if (main_pid_ == 0 && hook_pid_ == 0) {
    if (processes_.empty()) {
      finish();
      return std::nullopt;
    }
    clear_descendants();
  }
  return enforce_deadlines();
}

// During a stop they may be the real program behind a wrapper shell, and get what is left of its grace.
void ContainerRun::clear_descendants() {
  if (std::exchange(descendants_told_, true)) return;
  if (!status_.stop) return processes_.kill();
  processes_.terminate();
  if (!status_.signalled_at) status_.signalled_at = monotonic_now();
}

std::optional<Instant> ContainerRun::enforce_deadlines() {
  while (true) {
    const Instant now = monotonic_now();
    const StopStep step = next_stop_step(status_, now);
    if (std::holds_alternative<AwaitExit>(step)) return std::nullopt;
    if (const auto* wake = std::get_if<WakeAt>(&step)) return wake->time;
    if (std::holds_alternative<SendStopSignal>(step)) {
      if (main_pid_ != 0) ::kill(main_pid_, request_.stop_signal);
      status_.signalled_at = now;
    } else {
      // The main process may have moved itself out of the set.
      if (main_pid_ != 0) ::kill(main_pid_, SIGKILL);
      processes_.kill();
      status_.killed_at = monotonic_now();
    }
  }
}

void ContainerRun::note_dropped_output() {
  if (log_.dropped_bytes() == status_.dropped_log_bytes) return;
  status_.dropped_log_bytes = log_.dropped_bytes();
  status_.log_error = log_.last_error();
  next_drop_report_ = monotonic_now() + kDropReportInterval;
}

void ContainerRun::finish() {
  for (OutputPipe* pipe : {&stdout_, &stderr_, &hook_output_}) pipe->close();
  log_.close(wall_now());
  note_dropped_output();
  status_.oom_killed = processes_.had_oom_kill();
  processes_.release();
  status_.finished_at = monotonic_now();
  status_.finished_wall = wall_now();
}

void ContainerRun::add_poll_entries(std::vector<pollfd>& entries) const {
  for (const OutputPipe* pipe : {&stdout_, &stderr_, &hook_output_}) entries.push_back({pipe->fd(), POLLIN, 0});
  // Only while advance() reads the file, which is what resets the event.
  if (main_pid_ == 0 && hook_pid_ == 0) entries.push_back({processes_.events_fd(), POLLPRI, 0});
}

}  // namespace podkeeper::runtime
