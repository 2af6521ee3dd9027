#include "agent/lifecycle/probing.h"

#include <fmt/core.h>

namespace podkeeper::agent {
namespace {

using Verdict = ProbeResult::Verdict;

// Probes that fall due within one such step share a wake-up.
constexpr Duration kBatch = 50ms;
constexpr std::size_t kDetailInEvent = 1024;

void stop_unhealthy(Pod& pod, std::size_t index, Duration grace, std::string_view what, Moment now) {
  pod.live.containers[index].stop = {.began = now.monotonic, .cause = StopCause::kUnhealthy, .grace = grace};
  const ContainerSpec& spec = pod.spec.containers[index];
  const bool restarts = spec.role == Role::kSidecar || pod.spec.restart_policy != RestartPolicy::kNever;
  pod.inform(now, "Killing",
             fmt::format("Container {} failed {}, will be {}", spec.name, what, restarts ? "restarted" : "stopped"));
}

bool is_stopping(const Pod& pod, std::size_t index) {
  return pod.stop() || pod.live.containers[index].stop || pod.container(index).current.value().stop;
}

// Returns when a sleeping hook will be over.
std::optional<Instant> advance_stage(Pod& pod, std::size_t index, Moment now) {
  const ContainerSpec& spec = pod.spec.containers[index];
  const ContainerState& container = pod.container(index);
  const RunStatus& run = container.current.value();
  if (container.stage != Stage::kCreating || run.is_launching) return std::nullopt;
  if (const Instant awake = run.started_at + spec.post_start.sleep; awake > now.monotonic) return awake;
  if (run.post_start && run.post_start->exit_code != 0) {
    if (run.post_start->exit_code && !is_stopping(pod, index))
      stop_unhealthy(pod, index, pod.spec.grace, "its postStart hook", now);
    return std::nullopt;
  }
  ContainerState& stored = pod.edit().containers[index];
  stored.stage = spec.probes[ProbeKind::kStartup] ? Stage::kRunning : Stage::kStarted;
  stored.passes_readiness = !spec.probes[ProbeKind::kReadiness];
  return std::nullopt;
}

bool is_wanted(const Pod& pod, std::size_t index, ProbeKind kind) {
  const ContainerState& container = pod.container(index);
  if (kind == ProbeKind::kReadiness) return container.started();
  const Stage stage = kind == ProbeKind::kStartup ? Stage::kRunning : Stage::kStarted;
  return container.running() && container.stage == stage && !is_stopping(pod, index);
}

// A startup or liveness probe waits for the first whole period to end after the delay, so that a container has as long
// to start as it can have under the kubelet.
Duration first_delay(const ProbeSpec& probe, ProbeKind kind) {
  if (kind == ProbeKind::kReadiness) return probe.initial_delay;
  return probe.period * std::max<std::int64_t>((probe.initial_delay + probe.period - 1ns) / probe.period, 1);
}

void add_probe_event(Pod& pod, const RunProbe& probe, const ProbeResult& result, Moment now) {
  std::string& last = pod.live.containers[probe.container].probes[probe.kind].last_event;
  const bool passed = result.verdict == Verdict::kPassed;
  if (passed && result.detail.empty()) return last.clear();

  const char* outcome = passed ? "warning" : (result.verdict == Verdict::kFailed ? "failed" : "errored");
  const std::string whose = pod.container_count() > 1 ? " in " + pod.spec.containers[probe.container].name : "";
  const std::string opening = fmt::format("{} probe {}{}: ", kProbeCaptions[probe.kind], outcome, whose);
  Event event{now.wall, true, passed ? "ProbeWarning" : "Unhealthy",
              opening + std::string{last_bytes(trim(result.detail), kDetailInEvent)}};
  const std::string earlier = std::exchange(last, event.message);
  earlier.starts_with(opening) ? pod.count_repeated_event(earlier, std::move(event)) : pod.add_event(std::move(event));
}

void count(Pod& pod, const RunProbe& probe, const ProbeResult& result, Moment now) {
  ProbeState& state = pod.live.containers[probe.container].probes[probe.kind];
  add_probe_event(pod, probe, result, now);
  if (result.verdict == Verdict::kCannotRun && probe.kind != ProbeKind::kReadiness) return;

  const ProbeSpec& spec = pod.spec.containers[probe.container].probes[probe.kind].value();
  const bool passed = result.verdict == Verdict::kPassed;
  state.successes = passed ? std::min(state.successes, spec.success_threshold - 1) + 1 : 0;
  state.failures = passed ? 0 : std::min(state.failures, spec.failure_threshold - 1) + 1;
  if (state.successes < spec.success_threshold && state.failures < spec.failure_threshold) return;

  if (probe.kind == ProbeKind::kReadiness) {
    if (pod.container(probe.container).passes_readiness != passed)
      pod.edit().containers[probe.container].passes_readiness = passed;
  } else if (!passed) {
    stop_unhealthy(pod, probe.container, spec.grace, lower_case(kProbeCaptions[probe.kind]) + " probe", now);
  } else if (probe.kind == ProbeKind::kStartup) {
    pod.edit().containers[probe.container].stage = Stage::kStarted;
  }
}

}  // namespace

std::optional<Instant> watch_health(Pod& pod, std::size_t index, Moment now, Actions& actions) {
  const ContainerState& container = pod.container(index);
  if (!container.running()) return std::nullopt;
  std::optional<Instant> wake = advance_stage(pod, index, now);
  if (!pod.has_shim() || pod.live.is_frozen) return wake;
  const RunStatus& run = container.current.value();
  for (const ProbeKind kind : kProbeKinds) {
    const std::optional<ProbeSpec>& probe = pod.spec.containers[index].probes[kind];
    ProbeState& state = pod.live.containers[index].probes[kind];
    if (!probe || !is_wanted(pod, index, kind)) continue;
    Instant due = state.due.value_or(run.started_at + first_delay(*probe, kind));
    if (due <= now.monotonic) {
      if (state.in_flight) continue;
      // Lateness within a batch does not add up; after more than that, the period is counted from now.
      state.due = due = (now.monotonic - due > 2 * kBatch ? now.monotonic : due) + probe->period;
      state.in_flight = true;
      actions.push_back({pod.uid(), RunProbe{index, run.run, kind}});
    }
    keep_earliest(wake, due + (kBatch - due.time_since_epoch() % kBatch) % kBatch);
  }
  return wake;
}

void observe_freeze(Pod& pod, bool is_frozen) {
  pod.live.is_frozen = is_frozen;
  for (ContainerLiveState& container : pod.live.containers) {
    for (const ProbeKind kind : kProbeKinds)
      container.probes[kind].has_met_freeze |= is_frozen && container.probes[kind].in_flight;
  }
}

bool observe_probe(Pod& pod, const RunProbe& probe, const ProbeResult& result, Moment now) {
  if (pod.container(probe.container).current.value().run != probe.run) return false;
  ProbeState& state = pod.live.containers[probe.container].probes[probe.kind];
  state.in_flight = false;
  const std::int64_t revision = pod.revision();
  if (!std::exchange(state.has_met_freeze, false) && result.verdict != Verdict::kTooLate &&
      is_wanted(pod, probe.container, probe.kind))
    count(pod, probe, result, now);
  return pod.revision() != revision || state.due <= now.monotonic;
}

}  // namespace podkeeper::agent
