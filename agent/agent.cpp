// Connects the node's decisions to their sources and effects, on one loop.
#include "agent/agent.h"

#include <csignal>

#include <fmt/core.h>

#include "agent/cluster/cluster_link.h"
#include "agent/control/control_server.h"
#include "agent/control/health_watch.h"
#include "agent/control/metrics.h"
#include "agent/control/status_line.h"
#include "agent/runners/disk_reserve.h"
#include "agent/runners/host_watch.h"
#include "agent/runners/network_runner.h"
#include "agent/runners/pod_runner.h"
#include "agent/runners/power.h"
#include "agent/runners/report_keeper.h"
#include "agent/wind_down.h"
#include "base/os/log.h"
#include "base/os/unix_socket.h"
#include "systemd/notify.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kTick = 10s;
constexpr Duration kDiskTimeout = 2s;
// How long the agent's start waits for logind, the coordinator and the shims. Pods then start without their answers.
constexpr Duration kStartupTimeout = 1s;
constexpr Duration kStatusDelay = 50ms;
constexpr Duration kSmallestClockJump = 10s;

void log_end_of(const shutdown::Report& report) {
  for (const shutdown::Member& member : report.plan.members()) {
    if (!member.stopped) log::warn(member.name + ": not seen to stop, perhaps blocked on a disk");
  }
  const bool stays_on = report.cause == shutdown::Cause::kCommand;
  log::info("shutdown finished after " + format_duration(report.ended.value() - report.began) +
            (stays_on ? "; no pod starts until `podkeeper shutdown cancel` or a boot" : ""));
}

class Agent {
 public:
  explicit Agent(Startup startup) : startup_{std::move(startup)} { writer_.on_idle(on_change_); }
  Result<std::optional<shutdown::Report>> run();

 private:
  void schedule_step();
  void step();
  void notice_clock_jump(Moment now);
  bool finish_startup(Moment now);
  void serve_metrics();
  void publish(const Actions& actions);
  WindDownState wind_down_state() const;
  void carry_out(const WindDownStep& step);
  void start_ticking();
  void tick(Duration next_within);

  std::optional<Reply> answer(const ControlRequest& request);
  NodeStatus status() const;
  void report_health();

  Startup startup_;
  EventLoop loop_;
  Callback on_change_ = [this] { schedule_step(); };
  Node node_{gather_facts(startup_, read_levels(startup_.options.state)), random_uuid};
  StateWriter writer_{loop_};
  ReportKeeper report_keeper_{loop_, node_, writer_};
  Housekeeper housekeeper_{loop_, node_, on_change_};
  DiskReserve reserve_{loop_, node_};
  PodRunner runner_{
      loop_,
      node_,
      writer_,
      housekeeper_,
      {startup_.shim_program, startup_.cgroup_root(), startup_.cgroup_tag(), startup_.shim_cgroup(), on_change_}};
  NetworkRunner network_{loop_, node_, startup_.shim_cgroup(), on_change_};
  HostWatch host_{loop_, node_, [this] { return gather_facts(startup_, housekeeper_.levels()); }, on_change_,
                  [this] {
                    if (cluster_) cluster_->reconnect();
                  }};
  Power power_{loop_, node_, startup_.options.mode, startup_.settings.shutdown.budget, on_change_};
  HealthWatch health_{loop_, node_.facts(), [this] { report_health(); }};
  std::optional<ManifestDirectory> directory_;
  std::optional<ClusterLink> cluster_;
  std::optional<ControlServer> control_;
  std::optional<Metrics> metrics_;
  Timer wake_{loop_, [this] { step(); }};
  Worker ticker_{loop_, kTick};
  Timer late_tick_{loop_, [this] {
                     housekeeper_.survey_memory();
                     tick(kTick);
                   }};
  Timer status_{loop_, [this] {
                  status_pending_ = false;
                  systemd::notify_status(status_line(node_, status()));
                  report_health();
                }};
  Moment last_step_ = Moment::now();
  Instant started_ = monotonic_now();
  Instant startup_deadline_ = started_ + kStartupTimeout;
  std::optional<Instant> flush_deadline_;
  bool has_changes_ = false;
  bool step_pending_ = false;
  bool status_pending_ = false;
  bool is_state_known_ = false;
  bool ready_ = false;
  bool open_ = false;
};

Result<std::optional<shutdown::Report>> Agent::run() {
  const StateDir& state = startup_.options.state;
  auto history = read_history(state);
  if (!history) return history.error();
  if (auto restored = restore_network(node_); !restored) return restored.error();
  if (auto restored = runner_.restore(); !restored) return restored.error();
  node_.restore(*history, Moment::now());
  report_keeper_.restore(std::move(*history));
  const DiskReading disk = read_disk(state);
  housekeeper_.survey(disk);
  health_.observe(disk);

  if (startup_.options.mode != Mode::kStopPods) {
    reserve_.fill();
    // The socket needs an inode.
    if (!startup_.listener && reserve_.give_up_half()) {
      if (auto listener = listen_unix(state.socket())) startup_.listener = std::move(*listener);
    }
    auto inotify = Inotify::open();
    if (!inotify) return inotify.error();
    log::info("watching " + startup_.settings.manifests.native() + " as node " + startup_.options.node_name);
    directory_.emplace(loop_, std::move(*inotify), startup_.settings.manifests, state, writer_, node_, [this] {
      has_changes_ = true;
      step();
    });
    cluster_.emplace(loop_, node_, *directory_, writer_, power_, startup_.memberships, on_change_);
    report_health();
  }
  start_ticking();
  schedule_step();
  loop_.run();

  for (const Path& socket : {state.socket(), state.metrics_socket()}) ::unlink(socket.c_str());
  if (startup_.cgroups)
    startup_.cgroups->remove_if_unused(node_.shutdown().is_under_way() ? shutdown::kMargin / 4 : 0s);
  return node_.shutdown().is_under_way() ? std::optional{*node_.shutdown().report()} : std::nullopt;
}

// Deferred, so that all the changes of one wake-up are decided on together.
void Agent::schedule_step() {
  has_changes_ = true;
  if (std::exchange(step_pending_, true)) return;
  loop_.post([this] {
    step_pending_ = false;
    step();
  });
}

void Agent::step() {
  const Moment now = Moment::now();
  notice_clock_jump(now);
  if (has_changes_ && !node_.shutdown().is_under_way()) host_.check_names();
  if (finish_startup(now)) power_.update(now);
  if (ready_ && !open_ && !runner_.has_orphans() && !power_.wants_exit()) {
    open_ = true;
    node_.open(now);
  }
  const Actions actions = node_.step(now);
  runner_.perform(actions);
  network_.follow();
  reserve_.follow(open_ && !node_.shutdown().is_under_way());
  publish(actions);
  if (cluster_) cluster_->follow(actions, open_ || (is_state_known_ && node_.shutdown().is_under_way()));

  const WindDownStep wind_down = next_wind_down_step(wind_down_state(), now.monotonic);
  carry_out(wind_down);
  std::optional<Instant> wake = wind_down.wake;
  keep_earliest(wake, node_.next_wake());
  if (!is_state_known_) keep_earliest(wake, startup_deadline_);
  wake_.set(wake);
}

void Agent::notice_clock_jump(Moment now) {
  const Moment last = std::exchange(last_step_, now);
  const Duration jump = (now.wall - last.wall) - (now.monotonic - last.monotonic);
  if (std::chrono::abs(jump) < kSmallestClockJump) return;
  log::warn(fmt::format("the wall clock has jumped {} by {}; times in events and logs follow it, and no deadline does",
                        jump > 0s ? "forward" : "back", format_duration(std::chrono::abs(jump))));
}

// True once it is known which pods run and whether the machine is going down.
bool Agent::finish_startup(Moment now) {
  is_state_known_ = is_state_known_ || now.monotonic >= startup_deadline_ ||
                    (power_.is_state_known() && !node_.is_adopting() && (!cluster_ || cluster_->is_state_known()));
  if (is_state_known_ && !ready_ && directory_ && directory_->scanned()) {
    ready_ = true;
    if (startup_.listener)
      control_.emplace(loop_, std::move(startup_.listener), std::bind_front(&Agent::answer, this), node_);
    serve_metrics();
    report_health();
    systemd::notify_status(status_line(node_, status()));
    systemd::notify_ready();
  }
  return is_state_known_;
}

void Agent::serve_metrics() {
  const auto last_shutdown = [this] { return report_keeper_.last_report(); };
  metrics_.emplace(loop_, Metrics::Sources{node_, [this] { return status(); }, last_shutdown});
  const auto serve = [this](Result<UniqueFd> listener) {
    if (listener) return metrics_->serve(std::move(*listener));
    const std::string message = listener.error().message + "; metrics are not served there";
    log::warn(message);
    startup_.settings_problems.push_back(
        {startup_.options.settings_file, {.severity = manifests::Severity::kWarning, .message = message}});
  };
  serve(listen_unix(startup_.options.state.metrics_socket()));
  const Settings& settings = startup_.settings;
  if (settings.metrics_port != 0) serve(api::listen_tcp({settings.metrics_host, settings.metrics_port}));
}

void Agent::publish(const Actions& actions) {
  if (node_.shutdown().take_report_changed()) report_keeper_.save();
  // Behind the pods' turns in the queue of writes, so that an agent that dies before those leaves the boot to the next.
  if (open_) report_keeper_.record_boot(true);
  if (!open_ && power_.wants_exit() && is_state_known_)
    report_keeper_.record_boot(power_.is_final() && !node_.shutdown().is_under_way() ? std::optional{false}
                                                                                     : std::nullopt);
  const bool watched = control_ && control_->has_clients(Verb::kWatchPods);
  for (const Action& action : actions) {
    if (!std::holds_alternative<SavePod>(action.what)) continue;
    const Pod& pod = node_.pods().at(action.uid);
    if (startup_.options.on_pod_changed) startup_.options.on_pod_changed(pod);
    if (watched)
      control_->broadcast(Verb::kWatchPods, {.pods = {listing_of(pod, node_.facts().name, node_.facts().address)}});
  }
  // The line takes a walk over every pod and file, which waking up for probes is not worth.
  const auto is_probe = [](const Action& action) { return std::holds_alternative<RunProbe>(action.what); };
  if (!std::exchange(has_changes_, false) && std::ranges::all_of(actions, is_probe)) return;
  if (ready_ && !std::exchange(status_pending_, true)) status_.set(monotonic_now() + kStatusDelay);
}

WindDownState Agent::wind_down_state() const {
  const bool shutting_down = node_.shutdown().is_under_way();
  const bool stopped = shutting_down && node_.shutdown().report()->ended;
  const auto is_syncing = [](const auto& entry) { return entry.second.live.is_syncing; };
  WindDownState state{.finished_shutdown = stopped ? node_.shutdown().report() : nullptr,
                      .wants_exit = power_.wants_exit() && is_state_known_ &&
                                    (!power_.is_final() || !shutting_down || stopped) && !runner_.has_orphans(),
                      .agent_started = started_,
                      .flush_deadline = flush_deadline_,
                      .last_write = writer_.last_success(),
                      .is_flushed = writer_.idle() && (stopped ? !runner_.has_shims() : housekeeper_.idle()),
                      .may_remove_network = !network_.is_dismissed() && (stopped || !node_.network().view().is_wanted),
                      .is_removing_network = network_.is_removing()};
  if (stopped && cluster_)
    state.cluster_needs_until =
        std::ranges::any_of(node_.pods(), is_syncing) ? Instant::max() : cluster_->needed_until();
  return state;
}

void Agent::carry_out(const WindDownStep& step) {
  const shutdown::Report* report = node_.shutdown().report();
  flush_deadline_ = step.flush_deadline;
  if (step.logs_shutdown_end) log_end_of(*report);
  if (step.releases_lock) {
    report_keeper_.stop_waiting();
    power_.release_lock();
  }
  const bool is_cancelled = report != nullptr && report->cancelled && is_state_known_;
  if ((step.releases_lock || is_cancelled) && control_ && control_->has_clients(Verb::kStartShutdown))
    control_->broadcast(Verb::kStartShutdown, {.warning = report_keeper_.warning(), .report = *report});
  if (step.removes_network) network_.dismiss();
  if (step.exits) loop_.stop();
}

// A tick begins on a thread, which asks the disks and then wakes the loop. While a disk does not answer, `late_tick_`
// does all that needs none.
void Agent::start_ticking() {
  late_tick_.set(monotonic_now() + kTick + kDiskTimeout);
  ticker_.run(
      [state = startup_.options.state, manifests = startup_.settings.manifests] {
        return std::tuple{read_disk(state), has_whole_reserve(state), identity_of(manifests)};
      },
      [this](const auto& answers) {
        const auto& [disk, is_reserve_whole, manifests] = answers;
        housekeeper_.survey(disk);
        health_.observe(disk);
        reserve_.tick(is_reserve_whole);
        if (directory_) directory_->tick(manifests);
        tick(kTick + kDiskTimeout);
      });
}

void Agent::tick(Duration next_within) {
  late_tick_.set(monotonic_now() + next_within);
  systemd::notify_alive();
  power_.tick();
  host_.check_all();
  report_health();
}

void Agent::report_health() {
  if (cluster_) cluster_->set_health(health_.health(status()));
}

std::optional<Reply> Agent::answer(const ControlRequest& request) {
  if (!request.remove_now.empty()) directory_.value().remove_now(request.remove_now);
  Reply reply{.node = status()};
  switch (request.verb) {
    case Verb::kUnknown: reply.error = "the running agent is older than this command; restart it"; break;
    case Verb::kStatus:
    case Verb::kPods:
    case Verb::kWatchPods: break;
    case Verb::kPlanShutdown: reply.plan = node_.shutdown().plan(); break;
    case Verb::kRetryImages:
      node_.images().retry_now();
      schedule_step();
      break;
    case Verb::kStartShutdown: power_.request_shutdown(); return std::nullopt;
    case Verb::kCancelShutdown:
      if (const auto cancelled = power_.cancel_shutdown(); !cancelled) reply.error = cancelled.error().message;
      break;
  }
  return reply;
}

NodeStatus Agent::status() const {
  const auto is_assigned = [](const auto& entry) { return entry.second.is_assigned() && !entry.second.is_gone(); };
  const auto network = node_.network().view().status.value_or(runtime::NetworkReport{});
  NodeStatus status{.name = node_.facts().name,
                    .cluster_problem = cluster_ ? cluster_->problem() : "",
                    .is_network_pending = node_.network().view().is_pending(),
                    .network_problem = network.problem,
                    .tunnel = network.tunnel,
                    .encryption = node_.network().view().cluster_network.encryption,
                    .firewalls = network.firewalls,
                    .pod_range = node_.network().view().is_wanted ? node_.network().view().cluster_network.range : "",
                    .is_in_cluster = startup_.memberships.any() || std::ranges::any_of(node_.pods(), is_assigned),
                    .manifests = startup_.settings.manifests,
                    .cgroup_root = startup_.cgroup_root(),
                    .cgroup_error = startup_.cgroup_error,
                    .enforces_cpu = node_.facts().enforces_cpu,
                    .enforces_memory = node_.facts().enforces_memory,
                    .shutting_down = node_.shutdown().is_under_way(),
                    .memory_pressure = node_.evictor().pressure().on_memory(),
                    .disk_pressure = node_.evictor().pressure().on_disk(),
                    .budget = startup_.settings.shutdown.budget,
                    .lock = power_.lock_status(),
                    .problems = startup_.settings_problems};
  if (directory_) std::ranges::move(directory_->problems(), std::back_inserter(status.problems));
  if (directory_) status.removals = directory_->pending_removals();
  return status;
}

}  // namespace

Result<std::optional<shutdown::Report>> run_agent(AgentOptions options) {
  std::signal(SIGPIPE, SIG_IGN);
  auto startup = prepare_startup(std::move(options));
  if (!startup) return startup.error();
  return Agent{std::move(*startup)}.run();
}

}  // namespace podkeeper::agent
