#include "agent/runners/power.h"

#include "base/os/log.h"
#include "runtime/process/tool.h"
#include "systemd/manager.h"
#include "systemd/notify.h"

namespace podkeeper::agent {
namespace {

using shutdown::Cause;

// Added to the budget for systemd's stop timeout, so that the timeout never cuts the plan short.
constexpr Duration kStopTimeoutSlack = 30s;

}  // namespace

Power::Power(EventLoop& loop, Node& node, Mode mode, Duration budget, Callback on_change)
    : loop_{loop},
      node_{node},
      mode_{mode},
      on_change_{std::move(on_change)},
      signals_{loop, {SIGINT, SIGTERM, SIGHUP}, [this](int signal) { on_signal(signal); }} {
  if (mode == Mode::kStopPods) {
    is_state_known_ = wants_exit_ = true;
    final_cause_ = Cause::kUnitStopped;
    return;
  }
  if (systemd::booted_with_systemd()) {
    timeout_query_.emplace(loop_).run(std::bind_front(systemd::job_timeout_problem, budget),
                                      [this](const std::optional<std::string>& problem) {
                                        if (problem) log::warn(*problem);
                                        loop_.post([this] { timeout_query_.reset(); });
                                      });
  }
  logind_.emplace(loop, systemd::Logind::Options{.budget = budget,
                                                 .may_raise_limit = mode == Mode::kService,
                                                 .on_preparing =
                                                     [this](bool preparing) {
                                                       logind_preparing_ = preparing;
                                                       on_change_();
                                                     },
                                                 .on_status =
                                                     [this] {
                                                       is_state_known_ = true;
                                                       on_change_();
                                                     }});
}

void Power::on_signal(int signal) {
  if (wants_exit_) return log::info("still stopping; no pod gets longer than its grace period");
  if (mode_ == Mode::kForeground) return exit_after(Cause::kSignal);
  if (signal == SIGHUP)
    return log::info("SIGHUP does nothing; settings take effect on a restart, which leaves pods running");
  if (logind_preparing_.value_or(false)) return exit_after(Cause::kLogind);
  if (!systemd::booted_with_systemd()) return exit_after(std::nullopt);
  if (systemd_query_) return;
  // If systemd does not answer, the stop of podkeeper-pods.service still runs the plan.
  systemd_query_.emplace(loop_).run(
      [] { return systemd::system_state(); },
      [this](const Result<std::string>& state) {
        if (!state) log::warn(state.error().message);
        exit_after(state.value_or("") == "stopping" ? std::optional{Cause::kSystemStopping} : std::nullopt);
      });
}

void Power::exit_after(std::optional<Cause> cause) {
  wants_exit_ = true;
  final_cause_ = cause;
  if (!cause) log::info("exiting; pods keep running");
  on_change_();
}

void Power::reboot(std::function<void(const Result<void>&)> done) {
  // A machine that is going down refuses a second request, and kills the command that made the first.
  auto on_answer = [this, done = std::move(done)](const Result<void>& asked) {
    done(final_cause_ || logind_preparing_.value_or(false) ? Result<void>{} : asked);
  };
  log::info("rebooting, as the coordinator asks");
  const std::vector<std::string>& command = node_.facts().settings.maintenance.reboot_command;
  if (command.empty()) return logind_.value().reboot(on_answer);
  reboot_command_.run(
      [command] {
        const auto ran = runtime::run_tool({.argv = command, .outlives_us = true});
        return ran ? Result<void>{} : Error{"its rebootCommand: " + ran.error().message};
      },
      std::move(on_answer));
}

void Power::request_shutdown() {
  commanded_ = true;
  on_change_();
}

Result<void> Power::cancel_shutdown() {
  if (final_cause_ || logind_preparing_.value_or(false))
    return Error{"it is too late to cancel: the machine or the agent is going down"};
  if (node_.shutdown().is_under_way()) log::info("shutdown cancelled; pods start again");
  node_.cancel_shutdown(monotonic_now());
  on_change_();
  return {};
}

void Power::update(Moment now) {
  if (final_cause_) {
    // With nothing to stop, the pods' unit has no shutdown to report, and leaves the last report alone.
    if (mode_ != Mode::kStopPods || !node_.shutdown().plan().tiers.empty()) begin(*final_cause_, now);
  } else if (logind_preparing_.value_or(false)) {
    begin(Cause::kLogind, now);
  } else if (std::exchange(commanded_, false)) {
    begin(Cause::kCommand, now);
  } else if (node_.shutdown().is_under_way() && has_outlived_its_cause(*node_.shutdown().report())) {
    log::info("the last shutdown is over, and the machine is up; pods start again");
    node_.cancel_shutdown(now.monotonic);
  }
  if (final_cause_ && node_.shutdown().is_under_way() && !std::exchange(extended_stop_timeout_, true))
    systemd::extend_stop_timeout(node_.shutdown().report()->plan.budget + kStopTimeoutSlack);

  const systemd::LockStatus lock = lock_status();
  if (!is_state_known_ || wants_exit_ || std::exchange(logged_problem_, lock.problem) == lock.problem) return;
  if (lock.problem.empty()) return log::info("a power-off will wait for the pods");
  // In the foreground on a machine without systemd, nobody expects a lock.
  (mode_ == Mode::kForeground && !systemd::booted_with_systemd() ? log::info : log::warn)(
      (lock.held ? "the shutdown lock may not last: " : "no shutdown lock: ") + lock.problem);
}

void Power::begin(Cause cause, Moment now) {
  if (node_.shutdown().is_under_way()) return;
  node_.shutdown().begin(cause, now);
  const shutdown::Plan& plan = node_.shutdown().report()->plan;
  log::info(std::string{describe(cause)} + ": stopping " + counted(plan.tiers.size(), "tier") + " within " +
            format_duration(plan.budget));
}

bool Power::has_outlived_its_cause(const shutdown::Report& report) const {
  if (report.cause == Cause::kCommand) return false;
  if (report.cause == Cause::kLogind)
    return logind_preparing_.has_value() || (is_state_known_ && report.ended && !lock_status().problem.empty());
  // That agent was to exit afterwards; this one finishes its work, and then has been started to run pods.
  return report.ended.has_value();
}

void Power::release_lock() {
  if (logind_ && logind_preparing_.value_or(false)) logind_->release();
}

void Power::tick() {
  if (logind_ && !wants_exit_) logind_->retry();
}

}  // namespace podkeeper::agent
