// Connects the node's decisions to their sources and effects, on one loop.
#include "agent/agent.h"

#include <csignal>

#include <fmt/core.h>

#include "agent/control_server.h"
#include "agent/log.h"
#include "agent/pod_runner.h"
#include "agent/power.h"
#include "base/host.h"
#include "base/json_fields.h"
#include "base/state_file.h"
#include "systemd/notify.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kTick = 10s;
// For a silent logind or a stuck shim; pods start without their answer.
constexpr Duration kStartupPatience = 1s;
// For the disk, before the lock is released or the agent exits.
constexpr Duration kFlushPatience = 2s;
constexpr Duration kReportRetryDelay = 2s;
constexpr Duration kStatusDelay = 50ms;

class Agent {
 public:
  explicit Agent(Startup startup);
  Result<std::optional<shutdown::Report>> run();

 private:
  void schedule_step();
  void step();
  bool come_up(Moment now);
  void publish(const Actions& actions);
  void save_report();
  void wind_down(Instant now);
  void tick();

  std::optional<Reply> answer(Verb verb);
  NodeStatus status() const;
  std::string status_line() const;

  Startup startup_;
  EventLoop loop_;
  Node node_;
  StateWriter writer_{loop_};
  PodRunner runner_;
  Power power_;
  std::optional<ManifestDirectory> directory_;
  std::optional<ControlServer> control_;
  Timer wake_{loop_, [this] { step(); }};
  Timer tick_{loop_, [this] { tick(); }};
  Timer status_{loop_, [this] {
                  status_pending_ = false;
                  systemd::notify_status(status_line());
                }};
  Timer report_retry_{loop_, [this] { save_report(); }};
  std::string report_error_;
  Instant patience_ends_ = monotonic_now() + kStartupPatience;
  std::optional<Instant> flush_ends_;
  bool step_pending_ = false;
  bool status_pending_ = false;
  bool informed_ = false;
  bool ready_ = false;
  bool open_ = false;
};

Agent::Agent(Startup startup)
    : startup_{std::move(startup)},
      node_{{startup_.settings, boot_id(), startup_.cgroup_prefix(), startup_.enforces("cpu"),
             startup_.enforces("memory"), random_uuid}},
      runner_{loop_,
              node_,
              writer_,
              {.context = {startup_.settings, startup_.options.state, own_executable(), host_name(), home_directory(),
                           startup_.enforces("cpu"), startup_.enforces("memory")},
               .shim_program = startup_.shim_program,
               .cgroup_root = startup_.cgroup_root(),
               .cgroup_tag = startup_.cgroup_tag(),
               .shim_cgroup = startup_.cgroups ? startup_.cgroups->shims().directory_fd() : -1,
               .on_news = [this] { schedule_step(); }}},
      power_{loop_, node_, startup_.options.mode, startup_.settings.shutdown.budget, [this] { schedule_step(); }} {
  writer_.on_idle([this] { schedule_step(); });
}

Result<std::optional<shutdown::Report>> Agent::run() {
  const StateDir& state = startup_.options.state;
  const auto report = read_state_file(state.shutdown_report());
  if (!report && report.error().code == ENOTSUP) return report.error();
  if (!report && report.error().code != ENOENT) log::warn(report.error().message);
  if (auto restored = runner_.restore(); !restored) return restored.error();
  if (report) node_.restore(from_json<shutdown::Report>(*report));

  if (startup_.options.mode != Mode::kStopPods) {
    auto inotify = Inotify::open();
    if (!inotify) return inotify.error();
    log::info("watching " + startup_.settings.manifests.native() + " as node " + startup_.options.node_name);
    directory_.emplace(loop_, std::move(*inotify), startup_.settings.manifests, state, writer_, node_,
                       [this] { step(); });
  }
  tick_.set(monotonic_now() + kTick);
  schedule_step();
  loop_.run();

  ::unlink(state.socket().c_str());
  if (startup_.cgroups) startup_.cgroups->remove_if_unused();
  return node_.is_shutting_down() ? std::optional{*node_.shutdown_report()} : std::nullopt;
}

// Deferred, so that all the news of one wake-up is decided on together.
void Agent::schedule_step() {
  if (std::exchange(step_pending_, true)) return;
  loop_.post([this] {
    step_pending_ = false;
    step();
  });
}

void Agent::step() {
  const Moment now = Moment::now();
  if (come_up(now)) power_.update(now);
  if (ready_ && !open_ && !runner_.has_strays() && !power_.wants_exit()) {
    open_ = true;
    node_.open();
  }
  const Actions actions = node_.step(now);
  for (const Action& action : actions) runner_.perform(action);
  publish(actions);
  wind_down(now.monotonic);

  std::optional<Instant> wake = node_.next_wake();
  if (!informed_) keep_earliest(wake, patience_ends_);
  if (flush_ends_ > now.monotonic) keep_earliest(wake, flush_ends_);
  wake_.set(wake);
}

// True once it is known which pods run and whether the machine is going down.
bool Agent::come_up(Moment now) {
  informed_ = informed_ || now.monotonic >= patience_ends_ || (power_.informed() && !node_.is_adopting());
  if (informed_ && !ready_ && directory_ && directory_->scanned()) {
    ready_ = true;
    if (startup_.listener)
      control_.emplace(loop_, std::move(startup_.listener), [this](Verb verb) { return answer(verb); });
    systemd::notify_status(status_line());
    systemd::notify_ready();
  }
  return informed_;
}

void Agent::publish(const Actions& actions) {
  if (node_.take_report_changed()) save_report();
  const bool watched = control_ && control_->has_clients(Verb::kWatchPods);
  for (const Action& action : actions) {
    if (!std::holds_alternative<SavePod>(action.what)) continue;
    const Pod& pod = node_.pods().at(action.uid);
    if (startup_.options.on_pod_changed) startup_.options.on_pod_changed(pod);
    if (watched) control_->broadcast(Verb::kWatchPods, {.pods = {listing_of(pod, startup_.options.node_name)}});
  }
  if (ready_ && !std::exchange(status_pending_, true)) status_.set(monotonic_now() + kStatusDelay);
}

void Agent::save_report() {
  const Path path = startup_.options.state.shutdown_report();
  writer_.write(
      path, [this] { return to_json(*node_.shutdown_report()); },
      [this](const Result<void>& saved) {
        const std::string error =
            saved ? ""
                  : "the shutdown is not on record, and a new agent would not know of it: " + saved.error().message;
        if (std::exchange(report_error_, error) != error && !saved) log::warn(error);
        if (!saved) report_retry_.set(monotonic_now() + kReportRetryDelay);
      });
  writer_.hurry(path);
}

// Once the last pod has stopped, or the agent is to leave them running: waits for the disk, then lets go.
void Agent::wind_down(Instant now) {
  const shutdown::Report* report = node_.shutdown_report();
  const bool shutting_down = node_.is_shutting_down();
  if (report != nullptr && !shutting_down && control_ && control_->has_clients(Verb::kStartShutdown) && informed_) {
    control_->broadcast(Verb::kStartShutdown, {.warning = report_error_, .report = *report});
  }
  const bool stopped = shutting_down && report->ended;
  const bool leaving =
      power_.wants_exit() && informed_ && (!power_.is_final() || !shutting_down || stopped) && !runner_.has_strays();
  if (!stopped && !leaving) return flush_ends_.reset();

  if (!flush_ends_) {
    flush_ends_ = now + kFlushPatience;
    if (stopped) {
      log::info("shutdown finished after " + format_duration(*report->ended - report->began) +
                (report->cause == shutdown::Cause::kCommand
                     ? "; no pod starts until `podkeeper shutdown cancel` or a boot"
                     : ""));
      flush_ends_ = std::clamp(report->began + report->plan.budget, now + shutdown::kMargin / 4, *flush_ends_);
    }
  }
  const bool flushed = writer_.idle() && !(stopped && runner_.has_shims());
  if (!flushed && now < *flush_ends_) return;
  if (stopped) {
    power_.release_lock();
    if (control_ && control_->has_clients(Verb::kStartShutdown))
      control_->broadcast(Verb::kStartShutdown, {.warning = report_error_, .report = *report});
  }
  if (leaving) loop_.stop();
}

void Agent::tick() {
  tick_.set(monotonic_now() + kTick);
  systemd::notify_alive();
  power_.tick();
  if (directory_) directory_->tick();
}

std::optional<Reply> Agent::answer(Verb verb) {
  Reply reply{.node = status()};
  switch (verb) {
    case Verb::kUnknown: reply.error = "the running agent is older than this command; restart it"; break;
    case Verb::kStatus: break;
    case Verb::kPods:
    case Verb::kWatchPods:
      for (const auto& [uid, pod] : node_.pods()) reply.pods.push_back(listing_of(pod, startup_.options.node_name));
      break;
    case Verb::kPlanShutdown: reply.plan = node_.plan_shutdown(); break;
    case Verb::kStartShutdown: power_.request_shutdown(); return std::nullopt;
    case Verb::kCancelShutdown:
      if (const auto cancelled = power_.cancel_shutdown(); !cancelled) reply.error = cancelled.error().message;
      break;
  }
  return reply;
}

NodeStatus Agent::status() const {
  NodeStatus status{startup_.settings.manifests,       startup_.cgroup_root(),      startup_.cgroup_error,
                    startup_.enforces("cpu"),          startup_.enforces("memory"), node_.is_shutting_down(),
                    startup_.settings.shutdown.budget, power_.lock_status(),        startup_.settings_problems};
  if (directory_) std::ranges::move(directory_->problems(), std::back_inserter(status.problems));
  return status;
}

std::string Agent::status_line() const {
  std::size_t running = 0;
  std::size_t waiting = 0;
  for (const auto& [uid, pod] : node_.pods()) {
    if (pod.may_have_processes()) {
      ++running;
    } else if (!pod.retired && !pod.completed()) {
      ++waiting;
    }
  }
  const NodeStatus node = status();
  if (node.shutting_down)
    return running == 0 ? "Shut down; no pod starts until a cancel or a boot"
                        : "Shutting down: " + counted(running, "pod") + " left";
  std::set<std::string> bad_files;
  for (const FileProblem& problem : node.problems) {
    if (problem.diagnostic.severity == manifests::Severity::kError) bad_files.insert(problem.file);
  }
  std::string line = counted(running, "pod") + " running";
  if (waiting > 0) line += fmt::format(", {} waiting", waiting);
  if (!bad_files.empty()) line += "; " + counted(bad_files.size(), "file") + " in error";
  line += node.lock.held ? "; shutdown lock held" : "; unprotected";
  return line + (node.lock.problem.empty() ? " for up to " + format_duration(node.budget) : ": " + node.lock.problem);
}

}  // namespace

Result<std::optional<shutdown::Report>> run_agent(AgentOptions options) {
  std::signal(SIGPIPE, SIG_IGN);
  auto startup = prepare_startup(std::move(options));
  if (!startup) return startup.error();
  return Agent{std::move(*startup)}.run();
}

}  // namespace podkeeper::agent
