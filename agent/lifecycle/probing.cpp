#include "agent/lifecycle/probing.h"

#include <fmt/core.h>

namespace podkeeper::agent {
namespace {

using Verdict = ProbeResult::Verdict;

// Probes that fall due within one such step share a wake-up.
constexpr Duration kBatch = 50ms;
constexpr std::size_t kDetailInEvent = 1024;

void stop_unhealthy(Pod& pod, std::size_t index, Duration grace, std::string_view what, Moment now) {
  pod.containers[index].stop = {.began = now.monotonic, .cause = StopCause::kUnhealthy, .grace = grace};
  const ContainerSpec& spec = pod.spec.containers[index];
  const bool restarts = spec.role == Role::kSidecar || pod.spec.restart_policy != RestartPolicy::kNever;
  pod.note({now.wall, false, "Killing",
            fmt::format("Container {} failed {}, will be {}", spec.name, what, restarts ? "restarted" : "stopped")});
}

bool is_stopping(const Pod& pod, const ContainerState& container) {
  return pod.stop || container.stop || container.current.value().stop;
}

// Returns when a sleeping hook will be over.
std::optional<Instant> advance_stage(Pod& pod, std::size_t index, Moment now) {
  const ContainerSpec& spec = pod.spec.containers[index];
  ContainerState& container = pod.containers[index];
  const runtime::RunStatus& run = container.current.value();
  if (container.stage != Stage::kCreating || run.is_launching) return std::nullopt;
  if (const Instant awake = run.started_at + spec.post_start.sleep; awake > now.monotonic) return awake;
  if (run.post_start && run.post_start->exit_code != 0) {
    if (run.post_start->exit_code && !is_stopping(pod, container))
      stop_unhealthy(pod, index, pod.spec.grace, "its postStart hook", now);
    return std::nullopt;
  }
  container.stage = spec.probes[ProbeKind::kStartup] ? Stage::kRunning : Stage::kStarted;
  container.passes_readiness = !spec.probes[ProbeKind::kReadiness];
  ++pod.revision;
  return std::nullopt;
}

bool is_wanted(const Pod& pod, const ContainerState& container, ProbeKind kind) {
  if (kind == ProbeKind::kReadiness) return container.started();
  const Stage stage = kind == ProbeKind::kStartup ? Stage::kRunning : Stage::kStarted;
  return container.running() && container.stage == stage && !is_stopping(pod, container);
}

// One that can kill waits for the first whole period to end after the delay, so that a container has as long to come up
// as it can have under the kubelet.
Duration first_delay(const ProbeSpec& probe, ProbeKind kind) {
  if (kind == ProbeKind::kReadiness) return probe.initial_delay;
  return probe.period * std::max<std::int64_t>((probe.initial_delay + probe.period - 1ns) / probe.period, 1);
}

void complain(Pod& pod, const RunProbe& probe, const ProbeResult& result, Moment now) {
  std::string& last = pod.containers[probe.container].probes[probe.kind].complaint;
  const bool passed = result.verdict == Verdict::kPassed;
  if (passed && result.detail.empty()) return last.clear();

  const char* outcome = passed ? "warning" : (result.verdict == Verdict::kFailed ? "failed" : "errored");
  const std::string whose = pod.containers.size() > 1 ? " in " + pod.spec.containers[probe.container].name : "";
  const std::string opening = fmt::format("{} probe {}{}: ", kProbeCaptions[probe.kind], outcome, whose);
  Event event{now.wall, true, passed ? "ProbeWarning" : "Unhealthy",
              opening + std::string{last_bytes(trim(result.detail), kDetailInEvent)}};
  const std::string earlier = std::exchange(last, event.message);
  earlier.starts_with(opening) ? pod.note_again(earlier, std::move(event)) : pod.note(std::move(event));
}

void count(Pod& pod, const RunProbe& probe, const ProbeResult& result, Moment now) {
  ContainerState& container = pod.containers[probe.container];
  ProbeState& state = container.probes[probe.kind];
  complain(pod, probe, result, now);
  if (result.verdict == Verdict::kCannotRun && probe.kind != ProbeKind::kReadiness) return;

  const ProbeSpec& spec = pod.spec.containers[probe.container].probes[probe.kind].value();
  const bool passed = result.verdict == Verdict::kPassed;
  state.successes = passed ? std::min(state.successes, spec.success_threshold - 1) + 1 : 0;
  state.failures = passed ? 0 : std::min(state.failures, spec.failure_threshold - 1) + 1;
  if (state.successes < spec.success_threshold && state.failures < spec.failure_threshold) return;

  if (probe.kind == ProbeKind::kReadiness) {
    if (std::exchange(container.passes_readiness, passed) != passed) ++pod.revision;
  } else if (!passed) {
    stop_unhealthy(pod, probe.container, spec.grace, lower_case(kProbeCaptions[probe.kind]) + " probe", now);
  } else if (probe.kind == ProbeKind::kStartup) {
    container.stage = Stage::kStarted;
    ++pod.revision;
  }
}

}  // namespace

std::optional<Instant> watch_health(Pod& pod, std::size_t index, Moment now, Actions& actions) {
  ContainerState& container = pod.containers[index];
  if (!container.running()) return std::nullopt;
  std::optional<Instant> wake = advance_stage(pod, index, now);
  if (pod.shim != ShimState::kPresent) return wake;
  const runtime::RunStatus& run = container.current.value();
  for (const ProbeKind kind : kProbeKinds) {
    const std::optional<ProbeSpec>& probe = pod.spec.containers[index].probes[kind];
    ProbeState& state = container.probes[kind];
    if (!probe || !is_wanted(pod, container, kind)) continue;
    Instant due = state.due.value_or(run.started_at + first_delay(*probe, kind));
    if (due <= now.monotonic) {
      if (state.in_flight) continue;
      // Lateness within a batch does not add up; after more than that, the rhythm starts afresh.
      state.due = due = (now.monotonic - due > 2 * kBatch ? now.monotonic : due) + probe->period;
      state.in_flight = true;
      actions.push_back({pod.uid, RunProbe{index, run.run, kind}});
    }
    keep_earliest(wake, due + (kBatch - due.time_since_epoch() % kBatch) % kBatch);
  }
  return wake;
}

bool observe_probe(Pod& pod, const RunProbe& probe, const ProbeResult& result, Moment now) {
  ContainerState& container = pod.containers.at(probe.container);
  if (container.current.value().run != probe.run) return false;
  ProbeState& state = container.probes[probe.kind];
  state.in_flight = false;
  const std::int64_t revision = pod.revision;
  if (result.verdict != Verdict::kTooLate && is_wanted(pod, container, probe.kind)) count(pod, probe, result, now);
  return pod.revision != revision || state.due <= now.monotonic;
}

}  // namespace podkeeper::agent
