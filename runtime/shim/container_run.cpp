#include "runtime/shim/container_run.h"

#include <fcntl.h>
#include <poll.h>

#include <tuple>

#include "runtime/process/accounts.h"

namespace podkeeper::runtime {
namespace {

// Each report makes the agent write to the disk that has just proved full.
constexpr Duration kDropReportInterval = 10s;
// The kubelet's runtimeRequestTimeout.
constexpr Duration kLongestLaunch = 2min;
// The kubelet's limits for a termination message.
constexpr std::size_t kMessageBytes = 4096;
constexpr std::size_t kLogMessageLines = 80;

void set_default(std::vector<std::string>& environment, const std::string& prefix, const std::string& value) {
  if (std::ranges::none_of(environment, [&](const std::string& variable) { return variable.starts_with(prefix); }))
    environment.push_back(prefix + value);
}

std::vector<CgroupSetting> cpu_quota_of(const StartRequest& request) {
  std::vector<CgroupSetting> quota = request.cgroup_settings;
  std::erase_if(quota, [](const CgroupSetting& setting) { return setting.file != "cpu.max"; });
  return quota;
}

std::string read_end_of(const Path& path, std::size_t count) {
  const auto file = open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (!file) return "";
  ::lseek(file->get(), -static_cast<off_t>(count), SEEK_END);
  return read_all(file->get(), path, count).value_or("");
}

}  // namespace

ContainerRun::ContainerRun(StartRequest request, std::unique_ptr<Sandbox> sandbox, const Redactor& redactor)
    : request_{std::move(request)},
      redactor_{redactor},
      sandbox_{std::move(sandbox)},
      log_{request_.log, request_.run} {
  status_.container = request_.container;
  status_.run = request_.run;
  status_.started_at = monotonic_now();
  status_.started_wall = wall_now();
  status_.is_launching = true;
  if (const auto begun = begin_launch(); !begun) fail_launch(begun.error());
}

Result<void> ContainerRun::begin_launch() {
  if (auto prepared = processes_.prepare(request_); !prepared) return prepared.error();
  inside_ = {.environment = std::move(request_.environment),
             .working_dir = request_.working_dir,
             .cgroup = processes_.cgroup_fd(),
             .contained = true,
             .view = sandbox_->view(),
             .privileges = request_.privileges};
  if (auto& image = request_.sandbox.image) {
    crun_.emplace(std::move(*image), request_.sandbox.scratch, inside_.view.value());
  } else if (auto taken = take_host_account(); !taken) {
    return taken.error();
  }

  SpawnOptions options = inside_;
  options.argv = request_.argv;
  const auto streams = open_streams(options);
  if (!streams) return streams.error();
  for (const UniqueFd& stream : *streams) options.descriptors.push_back(stream.get());
  if (options.terminal) set_default(options.environment, "TERM=", "xterm");
  if (!crun_) {
    auto child = Spawning::begin(options);
    if (!child) return child.error();
    launch_.emplace(std::move(*child));
    return {};
  }
  // The CPU limit is lifted until crun is done, since a small one would slow crun down for seconds.
  if (!cpu_quota_of(request_).empty()) std::ignore = processes_.limit({{"cpu.max", "max"}});
  auto call = crun_->run(options);
  if (!call) return call.error();
  launch_.emplace(std::move(*call));
  return {};
}

// Returns the time at which the launch is given up. A stop lets it finish within the grace period, since its program
// may be running already.
std::optional<Instant> ContainerRun::watch_launch() {
  if (const auto pid = launch_.value().outcome()) {
    end_launch(*pid);
    return std::nullopt;
  }
  const Instant now = monotonic_now();
  const Instant limit = status_.started_at + kLongestLaunch;
  const Duration least = status_.fenced ? 0s : kMinTermWindow;
  const Instant kill_at =
      status_.stop ? std::max(status_.stop->kill_at, status_.stop_began_at.value() + least) : Instant::max();
  if (now < std::min(limit, kill_at)) return std::min(limit, kill_at);
  launch_->kill();
  if (now >= kill_at) status_.killed_at = now;
  fail_launch({now >= kill_at ? "it was stopped before its program had started"
                              : "its program has not started in " + format_duration(kLongestLaunch)});
  return std::nullopt;
}

void ContainerRun::end_launch(const Result<pid_t>& pid) {
  if (!pid) return fail_launch(pid.error());
  if (crun_) {
    if (const auto limited = processes_.limit(cpu_quota_of(request_)); !limited) return fail_launch(limited.error());
    if (request_.console && request_.console->has_terminal) {
      auto master = crun_->take_terminal();
      if (const auto used = master ? use_terminal(std::move(*master)) : master.error(); !used)
        return fail_launch(used.error());
    }
    // The delays of its probes count from here, however slow crun was.
    status_.started_at = monotonic_now();
    status_.started_wall = wall_now();
  }
  const auto early_exit = launch_.value().wait_status_of(*pid);
  launch_.reset();
  status_.is_launching = false;
  status_.pid = main_pid_ = *pid;
  processes_.set_leader(*pid);
  if (early_exit) return child_exited(*pid, *early_exit);
  if (request_.post_start && !status_.stop) post_start_ = start_hook(*request_.post_start);
  if (delayed_pre_stop_) pre_stop_ = start_hook(*delayed_pre_stop_);
  record_hooks();
}

// The run counts as launching until it has finished, so that the agent never takes it for a running one.
void ContainerRun::fail_launch(const Error& error) {
  launch_.reset();
  status_.start_error = redactor_.clean(error.message);
  status_.exit_code = kStartErrorCode;
  processes_.kill();
  descendants_signalled_ = true;
}

Result<void> ContainerRun::take_host_account() {
  Credentials& wanted = request_.credentials;
  if (wanted.user.empty()) wanted.user = std::to_string(::geteuid());
  auto account = find_account(wanted, {read_file("/etc/passwd").value_or(""), read_file("/etc/group").value_or("")});
  if (!account) return account.error();
  set_default(inside_.environment, "HOME=", account->home);
  const bool has_our_groups =
      wanted.group.value_or(::getegid()) == ::getegid() && wanted.groups.empty() && !wanted.only_these_groups;
  if (account->identity.user != ::geteuid() || !has_our_groups) inside_.identity = std::move(account->identity);
  return {};
}

std::shared_ptr<SideProcess> ContainerRun::start_hook(const HookCommand& command) {
  if (command.helper_environment.empty()) return exec({.argv = command.argv}, {});
  return side_processes_.emplace_back(std::make_shared<SideProcess>(
      SpawnOptions{.argv = command.argv, .environment = command.helper_environment, .contained = true}, redactor_));
}

std::shared_ptr<SideProcess> ContainerRun::exec(const ExecRequest& request, const std::vector<UniqueFd>& streams) {
  if (main_pid_ == 0) return nullptr;
  SpawnOptions options = inside_;
  options.argv = request.argv;
  options.terminal = request.terminal;
  if (request.terminal) set_default(options.environment, "TERM=", "xterm");
  // As at a login, so that it can open its terminal by name.
  if (request.terminal && options.identity && !streams.empty())
    std::ignore = ::fchown(streams.front().get(), options.identity->user, -1);
  for (const UniqueFd& stream : streams) options.descriptors.push_back(stream.get());
  return side_processes_.emplace_back(
      std::make_shared<SideProcess>(std::move(options), redactor_, crun_ ? &*crun_ : nullptr));
}

void ContainerRun::record_hooks() {
  if (post_start_) status_.post_start = post_start_->status();
  if (pre_stop_) status_.pre_stop = pre_stop_->status();
}

void ContainerRun::stop(const StopRequest& request) {
  if (status_.finished_at) return;
  if (status_.stop) {
    status_.stop = status_.stop->tightened_by(request.times);
    return;
  }
  status_.stop = request.times;
  status_.stop_began_at = monotonic_now();
  if (launch_) delayed_pre_stop_ = request.pre_stop;
  if (main_pid_ == 0) return;
  status_.unhealthy = request.unhealthy;
  if (request.pre_stop) pre_stop_ = start_hook(*request.pre_stop);
  record_hooks();
}

void ContainerRun::stop_with_own_grace() {
  const Instant now = monotonic_now();
  if (!status_.stop) stop({.times = {now, now, now + request_.grace}});
}

void ContainerRun::child_exited(pid_t pid, int wait_status) {
  if (launch_) return launch_->child_exited(pid, wait_status);
  if (pid == main_pid_) {
    main_pid_ = 0;
    status_.exit_code = exit_code_of(wait_status);
    for (const auto& process : side_processes_) process->kill();
  }
  for (const auto& process : side_processes_)
    process->child_exited(pid, wait_status, main_pid_ == 0 || status_.killed_at);
  record_hooks();
}

bool ContainerRun::has_children() const {
  return launch_ || main_pid_ != 0 || std::ranges::any_of(side_processes_, &SideProcess::running);
}

std::optional<Instant> ContainerRun::advance() {
  if (status_.finished_at) return std::nullopt;
  std::erase_if(side_processes_, [](const auto& process) { return !process->running() && process.use_count() == 1; });
  advance_streams();
  for (const auto& process : side_processes_) process->advance();
  if (monotonic_now() >= next_drop_report_) note_dropped_output();
  if (const auto limit = launch_ ? watch_launch() : std::nullopt) return limit;
  if (!has_children()) {
    if (processes_.empty()) {
      finish();
      return std::nullopt;
    }
    clear_descendants();
  }
  std::optional<Instant> wake = enforce_deadlines();
  if (console_) keep_earliest(wake, console_->deadline());
  keep_earliest(wake, log_.write_waiting_text(Moment::now()));
  return wake;
}

// Ends the processes that outlive the main one. During a stop they may be the real program behind a wrapper shell, and
// get what is left of its grace.
void ContainerRun::clear_descendants() {
  if (std::exchange(descendants_signalled_, true)) return;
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

std::string ContainerRun::termination_message() const {
  const auto& file = request_.sandbox.message;
  const std::string written = file ? read_end_of(file->source, redactor_.needed_for(kMessageBytes)) : "";
  if (!written.empty() || status_.exit_code == 0) return redactor_.clean(written, kMessageBytes);
  const std::string tail = redactor_.clean(log_tail_, kLogMessageBytes);
  auto lines = split(tail, '\n');
  const std::size_t kept = kLogMessageLines + (lines.back().empty() ? 1 : 0);
  if (lines.size() > kept) lines.erase(lines.begin(), lines.end() - static_cast<std::ptrdiff_t>(kept));
  return join(lines, "\n");
}

void ContainerRun::finish() {
  for (OutputPipe* pipe : {&stdout_, &stderr_}) pipe->close();
  if (const auto console = std::move(console_)) console->release_clients();
  for (const auto& process : std::exchange(side_processes_, {})) process->output().close();
  log_.close(wall_now());
  note_dropped_output();
  status_.oom_killed = processes_.had_oom_kill();
  status_.fork_refused = processes_.had_fork_refused();
  status_.message = termination_message();
  processes_.release();
  status_.is_launching = false;
  status_.finished_at = monotonic_now();
  status_.finished_wall = wall_now();
}

void ContainerRun::release_sandbox() {
  if (status_.finished_at) sandbox_.reset();
}

void ContainerRun::add_poll_entries(std::vector<pollfd>& entries) const {
  if (console_) console_->add_poll_entries(entries);
  if (!console_ || !console_->holds_output()) {
    for (const OutputPipe* pipe : {&stdout_, &stderr_}) entries.push_back({pipe->fd(), POLLIN, 0});
  }
  for (const auto& process : side_processes_) {
    for (const int fd : {process->output().fd(), process->reaper_fd()}) entries.push_back({fd, POLLIN, 0});
  }
  if (launch_) entries.push_back({launch_->fd(), POLLIN, 0});
  if (sandbox_ && sandbox_->file_overrides() != nullptr)
    entries.push_back({sandbox_->file_overrides()->events_fd(), POLLPRI, 0});
  // Only while advance() reads the file, which is what resets the event.
  if (!has_children()) entries.push_back({processes_.events_fd(), POLLPRI, 0});
}

}  // namespace podkeeper::runtime
