// Connects the node's decisions to their sources and effects, on one loop.
#include "agent/agent.h"

#include <csignal>

#include <fmt/core.h>

#include "agent/cluster/cluster_link.h"
#include "agent/control/control_server.h"
#include "agent/control/metrics.h"
#include "agent/control/status_line.h"
#include "agent/runners/disk_reserve.h"
#include "agent/runners/host_watch.h"
#include "agent/runners/network_runner.h"
#include "agent/runners/pod_runner.h"
#include "agent/runners/power.h"
#include "agent/runners/report_keeper.h"
#include "api/net/address.h"
#include "base/json_fields.h"
#include "base/os/host.h"
#include "base/os/log.h"
#include "base/os/state_file.h"
#include "base/os/unix_socket.h"
#include "systemd/notify.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kTick = 10s;
// For a silent logind or coordinator, or a stuck shim; pods start without their answer.
constexpr Duration kStartupPatience = 1s;
// For the disk, before the lock is released or the agent exits.
constexpr Duration kFlushPatience = 2s;
// After the last stop, for volumes to be synced and for other nodes to take the pods over.
constexpr Duration kLongestHandOver = 30s;
constexpr Duration kStatusDelay = 50ms;
constexpr Duration kSmallestClockJump = 10s;

void log_end_of(const shutdown::Report& report) {
  for (const shutdown::Tier& tier : report.plan.tiers) {
    for (const shutdown::Member& member : tier.members) {
      if (!member.stopped) log::warn(member.name + ": not seen to stop, perhaps blocked on a disk");
    }
  }
  const bool stays_on = report.cause == shutdown::Cause::kCommand;
  log::info("shutdown finished after " + format_duration(report.ended.value() - report.began) +
            (stays_on ? "; no pod starts until `podkeeper shutdown cancel` or a boot" : ""));
}

class Agent {
 public:
  explicit Agent(Startup startup);
  Result<std::optional<shutdown::Report>> run();

 private:
  void schedule_step();
  void step();
  void notice_clock_jump(Moment now);
  bool come_up(Moment now);
  void serve_metrics();
  void publish(const Actions& actions);
  std::optional<Instant> wind_down(Instant now);
  Instant hand_over_ends(const shutdown::Report& report) const;
  void tick();

  std::optional<Reply> answer(Verb verb);
  PodListing listing(const Pod& pod) const { return listing_of(pod, node_.facts().name, node_.facts().address); }
  NodeStatus status() const;

  Startup startup_;
  EventLoop loop_;
  Node node_;
  StateWriter writer_{loop_};
  ReportKeeper report_keeper_{loop_, node_, writer_, startup_.options.state.shutdown_report()};
  Housekeeper housekeeper_{loop_, node_, [this] { schedule_step(); }};
  DiskReserve reserve_{loop_, node_};
  PodRunner runner_;
  NetworkRunner network_{loop_, node_, startup_.shim_cgroup(), [this] { schedule_step(); }};
  HostWatch host_{loop_, node_, startup_, [this] { schedule_step(); },
                  [this] {
                    if (cluster_) cluster_->reconnect();
                  }};
  Power power_;
  std::optional<ManifestDirectory> directory_;
  std::optional<ClusterLink> cluster_;
  std::optional<ControlServer> control_;
  std::optional<shutdown::Report> stored_report_;  // It may be from an earlier boot.
  std::optional<Metrics> metrics_;
  Timer wake_{loop_, [this] { step(); }};
  Timer tick_{loop_, [this] { tick(); }};
  Timer status_{loop_, [this] {
                  status_pending_ = false;
                  systemd::notify_status(status_line(node_, status()));
                }};
  Moment last_step_ = Moment::now();
  Instant started_ = monotonic_now();
  Instant patience_ends_ = started_ + kStartupPatience;
  std::optional<Instant> flush_ends_;
  bool has_news_ = false;
  bool step_pending_ = false;
  bool status_pending_ = false;
  bool informed_ = false;
  bool ready_ = false;
  bool open_ = false;
};

Agent::Agent(Startup startup)
    : startup_{std::move(startup)},
      node_{gather_facts(startup_), random_uuid},
      runner_{loop_,
              node_,
              writer_,
              housekeeper_,
              {.shim_program = startup_.shim_program,
               .cgroup_root = startup_.cgroup_root(),
               .cgroup_tag = startup_.cgroup_tag(),
               .shim_cgroup = startup_.shim_cgroup(),
               .on_news = [this] { schedule_step(); }}},
      power_{loop_, node_, startup_.options.mode, startup_.settings.shutdown.budget, [this] { schedule_step(); }} {
  writer_.on_idle([this] { schedule_step(); });
}

Result<std::optional<shutdown::Report>> Agent::run() {
  const StateDir& state = startup_.options.state;
  const auto report = read_state_file(state.shutdown_report());
  if (!report && report.error().is(ErrorKind::kNewerFormat)) return report.error();
  if (!report && !report.error().is_errno(ENOENT)) log::warn(report.error().message);
  if (auto restored = restore_network(node_); !restored) return restored.error();
  if (auto restored = runner_.restore(); !restored) return restored.error();
  if (report) stored_report_ = from_json<shutdown::Report>(*report);
  if (stored_report_) node_.restore(*stored_report_);
  housekeeper_.survey();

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
      has_news_ = true;
      step();
    });
    cluster_.emplace(loop_, node_, *directory_, writer_, startup_.memberships, [this] { schedule_step(); });
  }
  tick_.set(monotonic_now() + kTick);
  schedule_step();
  loop_.run();

  for (const Path& socket : {state.socket(), state.metrics_socket()}) ::unlink(socket.c_str());
  if (startup_.cgroups) startup_.cgroups->remove_if_unused(node_.is_shutting_down() ? shutdown::kMargin / 4 : 0s);
  return node_.is_shutting_down() ? std::optional{*node_.shutdown_report()} : std::nullopt;
}

// Deferred, so that all the news of one wake-up is decided on together.
void Agent::schedule_step() {
  has_news_ = true;
  if (std::exchange(step_pending_, true)) return;
  loop_.post([this] {
    step_pending_ = false;
    step();
  });
}

void Agent::step() {
  const Moment now = Moment::now();
  notice_clock_jump(now);
  if (has_news_ && !node_.is_shutting_down()) host_.check_names();
  if (come_up(now)) power_.update(now);
  if (ready_ && !open_ && !runner_.has_strays() && !power_.wants_exit()) {
    open_ = true;
    node_.open(now);
  }
  const Actions actions = node_.step(now);
  runner_.perform(actions);
  network_.follow();
  reserve_.follow(open_ && !node_.is_shutting_down());
  publish(actions);
  if (cluster_) cluster_->follow(actions, open_ || (informed_ && node_.is_shutting_down()));

  std::optional<Instant> wake = wind_down(now.monotonic);
  keep_earliest(wake, node_.next_wake());
  if (!informed_) keep_earliest(wake, patience_ends_);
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
bool Agent::come_up(Moment now) {
  informed_ = informed_ || now.monotonic >= patience_ends_ ||
              (power_.informed() && !node_.is_adopting() && (!cluster_ || cluster_->informed()));
  if (informed_ && !ready_ && directory_ && directory_->scanned()) {
    ready_ = true;
    if (startup_.listener)
      control_.emplace(loop_, std::move(startup_.listener), [this](Verb verb) { return answer(verb); }, &*directory_);
    serve_metrics();
    systemd::notify_status(status_line(node_, status()));
    systemd::notify_ready();
  }
  return informed_;
}

void Agent::serve_metrics() {
  const auto last_shutdown = [this]() -> const shutdown::Report* {
    return node_.shutdown_report() == nullptr && stored_report_ ? &*stored_report_ : node_.shutdown_report();
  };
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
  if (node_.take_report_changed()) report_keeper_.save();
  const bool watched = control_ && control_->has_clients(Verb::kWatchPods);
  for (const Action& action : actions) {
    if (!std::holds_alternative<SavePod>(action.what)) continue;
    const Pod& pod = node_.pods().at(action.uid);
    if (startup_.options.on_pod_changed) startup_.options.on_pod_changed(pod);
    if (watched) control_->broadcast(Verb::kWatchPods, {.pods = {listing(pod)}});
  }
  // The line takes a walk over every pod and file, which waking up for probes is not worth.
  const auto is_probe = [](const Action& action) { return std::holds_alternative<RunProbe>(action.what); };
  if (!std::exchange(has_news_, false) && std::ranges::all_of(actions, is_probe)) return;
  if (ready_ && !std::exchange(status_pending_, true)) status_.set(monotonic_now() + kStatusDelay);
}

Instant Agent::hand_over_ends(const shutdown::Report& report) const {
  if (!cluster_) return {};
  const Instant wanted = node_.is_syncing() ? Instant::max() : cluster_->needed_until();
  return std::min({wanted, report.ended.value() + kLongestHandOver, report.began + report.plan.budget});
}

// Once the last pod has stopped, or the agent is to leave them running: waits for the disk and the coordinator, then
// lets go. Returns when it would stop waiting.
std::optional<Instant> Agent::wind_down(Instant now) {
  const shutdown::Report* report = node_.shutdown_report();
  const bool shutting_down = node_.is_shutting_down();
  if (report != nullptr && !shutting_down && control_ && control_->has_clients(Verb::kStartShutdown) && informed_) {
    control_->broadcast(Verb::kStartShutdown, {.warning = report_keeper_.warning(), .report = *report});
  }
  const bool stopped = shutting_down && report->ended;
  const bool leaving =
      power_.wants_exit() && informed_ && (!power_.is_final() || !shutting_down || stopped) && !runner_.has_strays();
  if (!stopped && !leaving) return flush_ends_ = std::nullopt;

  if (!flush_ends_) {
    flush_ends_ = now + kFlushPatience;
    if (stopped && *report->ended >= started_) {
      log_end_of(*report);
      flush_ends_ = std::clamp(report->began + report->plan.budget, now + shutdown::kMargin / 4, *flush_ends_);
    }
  }
  // A disk that is only slow is waited for, since each shim stays until its pod's end is on record.
  if (stopped) {
    flush_ends_ = std::max(*flush_ends_,
                           std::min(writer_.last_success() + kFlushPatience / 2, report->began + report->plan.budget));
  }
  const bool flushed = writer_.idle() && (stopped ? !runner_.has_shims() : housekeeper_.idle());
  const Instant until = std::max(flushed ? now : *flush_ends_, stopped ? hand_over_ends(*report) : now);
  if (now < until) return until;
  if (stopped) {
    report_keeper_.stop_waiting();
    power_.release_lock();
    if (control_ && control_->has_clients(Verb::kStartShutdown))
      control_->broadcast(Verb::kStartShutdown, {.warning = report_keeper_.warning(), .report = *report});
  }
  if (leaving && (stopped || !node_.network().is_wanted)) network_.dismiss();
  if (leaving && network_.is_removing() && now < *flush_ends_ + kFlushPatience) return *flush_ends_ + kFlushPatience;
  if (leaving) loop_.stop();
  return std::nullopt;
}

void Agent::tick() {
  tick_.set(monotonic_now() + kTick);
  systemd::notify_alive();
  power_.tick();
  host_.check_all();
  reserve_.tick();
  housekeeper_.survey();
  if (directory_) directory_->tick();
}

std::optional<Reply> Agent::answer(Verb verb) {
  Reply reply{.node = status()};
  switch (verb) {
    case Verb::kUnknown: reply.error = "the running agent is older than this command; restart it"; break;
    case Verb::kStatus: break;
    case Verb::kPods:
    case Verb::kWatchPods:
      for (const auto& [uid, pod] : node_.pods()) reply.pods.push_back(listing(pod));
      break;
    case Verb::kPlanShutdown: reply.plan = node_.plan_shutdown(); break;
    case Verb::kRetryImages:
      node_.retry_images();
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
  const auto is_assigned = [](const auto& entry) { return entry.second.assigned && !entry.second.gone; };
  NodeStatus status{.name = node_.facts().name,
                    .cluster_problem = cluster_ ? cluster_->problem() : "",
                    .network_problem = node_.network().status.value_or(runtime::NetworkReport{}).problem,
                    .pod_range = node_.network().is_wanted ? node_.network().cluster_network.range : "",
                    .is_in_cluster = startup_.memberships.any() || std::ranges::any_of(node_.pods(), is_assigned),
                    .manifests = startup_.settings.manifests,
                    .cgroup_root = startup_.cgroup_root(),
                    .cgroup_error = startup_.cgroup_error,
                    .enforces_cpu = node_.facts().enforces_cpu,
                    .enforces_memory = node_.facts().enforces_memory,
                    .shutting_down = node_.is_shutting_down(),
                    .memory_pressure = node_.pressure().on_memory(),
                    .disk_pressure = node_.pressure().on_disk(),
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
