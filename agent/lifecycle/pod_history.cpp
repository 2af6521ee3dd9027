#include "agent/lifecycle/pod_history.h"

#include <fmt/core.h>

#include "agent/lifecycle/pod_lifecycle.h"
#include "agent/requests/api_access.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kFirstBackOff = 10s;
constexpr Duration kRunThatResetsBackOff = 10min;
constexpr Duration kMountRetryDelay = 2s;
constexpr int kLostExitCode = 137;
constexpr std::size_t kHookOutputInEvent = 1024;

bool restarts(RestartPolicy policy, Role role, const RunStatus& run) {
  if (role == Role::kSidecar || (role == Role::kApp && policy == RestartPolicy::kAlways)) return true;
  return policy != RestartPolicy::kNever && (run.exit_code != 0 || run.unhealthy);
}

// `name` is "PreStop" or "PostStart".
Event hook_event(std::string_view name, const runtime::HookStatus& hook, const RunStatus& run) {
  const std::string_view output = last_bytes(trim(hook.output), kHookOutputInEvent);
  const std::string outcome = hook.exit_code ? fmt::format("exited with code {}", *hook.exit_code)
                                             : "was still running when the container ended";
  const bool failed = hook.exit_code ? hook.exit_code != 0 : run.signalled_at.has_value();
  return {.warning = failed,
          .reason = fmt::format("{}{}Hook", failed ? "Failed" : "", name),
          .message = fmt::format("p{} hook of container {} {}{}{}", name.substr(1), run.container, outcome,
                                 output.empty() ? "" : ": ", output)};
}

Event exit_event(const RunStatus& run) {
  const auto event = [&](bool is_warning, const char* reason, const std::string& what) {
    return Event{{}, is_warning, reason, "Container " + run.container + " " + what};
  };
  if (!run.start_error.empty()) return event(true, "StartError", "could not start: " + run.start_error);
  if (run.lost) return event(true, "Lost", "was lost with its shim or with the machine");
  if (termination_reason(run) == "OOMKilled") return event(true, "OOMKilled", "ran out of memory and was killed");
  return event(run.exit_code != 0 && !run.stop, "Exited",
               fmt::format("exited with code {}", run.exit_code.value_or(0)));
}

// Events carry the time of the fact, which may be long past if no agent was running.
void add_change_events(Pod& pod, std::size_t index, const RunStatus& before, const RunStatus& run, Moment now) {
  const std::string& container = pod.spec.containers[index].name;
  std::vector<Event> events;
  const auto add = [&](std::optional<Instant> time, Event event) {
    event.time = now.wall - (now.monotonic - time.value_or(now.monotonic));
    events.push_back(std::move(event));
  };
  const auto warn = [&](std::optional<Instant> time, const char* reason, std::string message) {
    add(time, {.warning = true, .reason = reason, .message = std::move(message)});
  };
  if (run.pid != 0 && before.pid == 0)
    add(run.started_at, {.reason = "Started", .message = "Started container " + container});
  for (const auto& [name, member] :
       {std::pair{"PostStart", &RunStatus::post_start}, std::pair{"PreStop", &RunStatus::pre_stop}}) {
    const auto& hook = run.*member;
    if (hook && hook->ended_at && hook != before.*member) add(hook->ended_at, hook_event(name, *hook, run));
  }
  if (run.fenced && !before.fenced) {
    warn(run.signalled_at, "LeaseExpired",
         "Stopping container " + container + ": the coordinator has not renewed the pod's lease of " +
             format_duration(pod.spec.lease.value_or(0s)) + ", and may start it elsewhere");
  }
  if (run.signalled_at && !before.signalled_at)
    add(run.signalled_at, {{}, false, "Signalled", "Sent " + pod.stop_signal(index) + " to container " + container});
  if (run.killed_at && !before.killed_at)
    warn(run.killed_at, "Killed", "Container " + container + " did not stop in time; sent SIGKILL");
  if (run.dropped_log_bytes > before.dropped_log_bytes)
    warn(run.finished_at, "LogsDropped", "Output of container " + container + " is being dropped: " + run.log_error);
  if (run.fork_refused)
    warn(run.finished_at, "PidsLimitReached",
         "Container " + container + " wanted more processes than podPidsLimit allows");
  if (run.finished_at) add(run.finished_at, exit_event(run));
  std::ranges::stable_sort(events, {}, &Event::time);
  for (Event& event : events) pod.add_event(std::move(event));
}

void schedule_restart(Pod& pod, Role role, ContainerState& container, Duration longest_back_off, Moment now) {
  const RunStatus& run = container.current.value();
  // Like a node shutdown, this is no fault of the program's, and no end to its work.
  if (run.fenced) {
    container.restart_at = Instant{};
    container.outdated = true;
    return pod.require_confirmation();
  }
  // Under any restart policy, a run that was stopped by itself makes way for the new image.
  if (container.old_image && run.unhealthy) {
    container.restart_at = Instant{};
    return;
  }
  if (!restarts(pod.spec.restart_policy, role, run)) return;
  if (run.finished_at.value() - run.started_at > kRunThatResetsBackOff) container.quick_exits = 0;
  const Duration delay = back_off(container.quick_exits++, longest_back_off);
  container.restart_at = *run.finished_at + delay;
  if (delay > 0s && !pod.stop())
    pod.warn(now, "BackOff", "Back-off " + format_duration(delay) + " restarting container " + run.container);
}

// The end of a container whose shim can no longer report it.
RunStatus lost_run(const Pod& pod, std::size_t index, Moment now) {
  const ContainerState& container = pod.container(index);
  const RunStatus requested{.container = pod.spec.containers[index].name,
                            .run = container.next_run(),
                            .started_at = now.monotonic,
                            .started_wall = now.wall};
  RunStatus run = pod.live.containers[index].start_requested ? requested : container.current.value();
  run.lost = !run.exit_code;
  run.exit_code = run.exit_code.value_or(kLostExitCode);
  run.finished_at = now.monotonic;
  run.finished_wall = now.wall;
  return run;
}

bool may_run_again(const Pod& pod) {
  return !pod.record().is_final &&
         (!pod.stop() || pod.stops_for(StopCause::kShutdown) || pod.stops_for(StopCause::kRenumbered));
}

// Whether the node has cut short an assigned pod that it must not start again. Only its Job may try once more; and if
// it was a shutdown, that must not count as one of the restarts that the Job allows.
bool must_end_here(const Pod& pod) {
  const auto has_run = [](const ContainerState& container) { return container.current.has_value(); };
  // The power may have been cut before its run was saved.
  const bool is_in_doubt = pod.record().may_have_run && !pod.stop();
  if (!pod.is_assigned() || (!is_in_doubt && std::ranges::none_of(pod.record().containers, has_run))) return false;
  if (pod.stops_for(StopCause::kShutdown) && pod.view().controller_kind().runs_once) return true;
  return pod.spec.restart_policy == RestartPolicy::kNever && (pod.stop() || !pod.finished());
}

void end_here(Pod& pod) {
  PodRecord& record = pod.edit();
  record.is_final = true;
  if (pod.stops_for(StopCause::kShutdown)) return;
  const std::string cause = pod.stop() ? "It needed a new address" : "The node went down";
  record.refusal = WaitReason{"Interrupted", cause + " while it ran, and its restartPolicy is Never."};
  record.stop = StopOrder{Instant{}, StopCause::kRefused};
}

void forget_start(ContainerLiveState& container) {
  container.start_requested = false;
  container.stop_requested.reset();
  container.overdue_at.reset();
  container.signalled_by_agent = false;
}

}  // namespace

Duration back_off(int failures, Duration longest) {
  return failures == 0 ? 0s : std::min(kFirstBackOff * (1 << std::min(failures - 1, 8)), longest);
}

void observe_run(Pod& pod, const RunStatus& run, Duration longest_back_off, Moment now) {
  const auto index = pod.index_of(run.container);
  if (!index) return;
  const bool is_new_run = run.run >= pod.container(*index).next_run();
  if (const auto& known = pod.container(*index).current;
      !is_new_run && (run.run != known.value().run || known->finished_at || run == *known))
    return;
  ContainerState& container = pod.edit().containers[*index];
  if (is_new_run) {
    // The next start asks for the image again, as its imagePullPolicy says.
    pod.live.fetches.erase(run.container);
    pod.live.containers[*index] = {};
    container = {.current = RunStatus{.run = run.run},
                 .previous = container.current,
                 .quick_exits = container.quick_exits,
                 .old_image = container.old_image};
  }
  add_change_events(pod, *index, std::exchange(container.current.value(), run), run, now);
  if (run.finished_at) schedule_restart(pod, pod.spec.containers[*index].role, container, longest_back_off, now);
}

void observe_mount_failure(Pod& pod, const runtime::MountFailure& failure, Moment now) {
  const auto index = pod.index_of(failure.container);
  if (!index) return pod.warn(now, "FailedMount", "The files stay as they were in " + failure.message);
  forget_start(pod.live.containers[*index]);
  std::string& token_error = pod.live.containers[*index].token_mount_error;
  if (std::exchange(token_error, "").empty() && is_about_token_mount(failure.message)) {
    token_error = failure.message;
    return;
  }
  pod.live.containers[*index].retry_at = now.monotonic + kMountRetryDelay;
  const auto explain = failure.is_of_network ? network_wait_reason : mount_wait_reason;
  set_container_waiting(pod, *index, explain(failure.message), now);
}

void observe_fenced_start(Pod& pod, const std::string& container) {
  if (const auto index = pod.index_of(container)) forget_start(pod.live.containers[*index]);
  pod.require_confirmation();
}

void observe_shim_found(Pod& pod, const std::vector<RunStatus>& runs, Duration longest_back_off, Moment now) {
  pod.live.shim = ShimState::kPresent;
  pod.live.volumes_behind = pod.spec.has_volumes && !runs.empty();
  pod.live.file_overrides_behind = !runs.empty();
  // A record that lags may still list the containers of the shim before this one.
  for (std::size_t index = 0; index < pod.container_count(); ++index) {
    if (std::ranges::count(runs, pod.spec.containers[index].name, &RunStatus::container) > 0) continue;
    if (pod.is_alive(index)) observe_run(pod, lost_run(pod, index, now), longest_back_off, now);
    pod.mark_run_outdated(index);
  }
  // A new shim has new volumes in memory, and often a new boot: what the init containers prepared is gone.
  if (!pod.finished()) pod.rerun_outdated_init_containers();
}

void observe_shim_gone(Pod& pod, Duration longest_back_off, Moment now) {
  observe_shim_found(pod, {}, longest_back_off, now);
  pod.live.shim = ShimState::kAbsent;
}

void observe_reboot(Pod& pod, const std::string& boot_id, Moment now) {
  for (std::size_t index = 0; index < pod.container_count(); ++index) {
    if (!pod.is_alive(index)) continue;
    observe_run(pod, lost_run(pod, index, now), 0s, now);
    pod.edit().containers[index].restart_at = now.monotonic;
  }
  if (!may_run_again(pod)) return;
  PodRecord& record = pod.edit();
  record.boot_id = boot_id;
  record.turn.reset();
  // This is the one deadline that has to cross a boot, which only the wall clock does.
  if (record.expires_at)
    record.expires_at = now.monotonic + (record.admitted.value() + pod.spec.active_deadline.value() - now.wall);
  resume(pod);
}

void resume(Pod& pod) {
  if (!may_run_again(pod)) return;
  if (must_end_here(pod)) return end_here(pod);
  pod.edit().stop.reset();
  for (ContainerState& container : pod.edit().containers) {
    const bool interrupted = container.current && container.current->stop && !container.current->unhealthy;
    if (container.restart_at || interrupted) {
      container.restart_at = Instant{};
      container.outdated = true;
    }
    container.quick_exits = 0;
  }
  pod.require_confirmation();
}

std::string termination_reason(const RunStatus& run) {
  if (!run.start_error.empty()) return "StartError";
  if (run.lost) return "ContainerStatusUnknown";
  if (run.exit_code == 0) return "Completed";
  return run.oom_killed ? "OOMKilled" : "Error";
}

}  // namespace podkeeper::agent
