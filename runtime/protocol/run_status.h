// One run of a container, from its start until its last process is gone, and the rule by which it is stopped.
#pragma once

#include <algorithm>
#include <variant>

#include "base/time.h"

namespace podkeeper::runtime {

// However little grace is left, a program has this long between its stop signal and SIGKILL, unless its lease ends.
inline constexpr Duration kMinTermWindow = 2s;

struct StopTimes {
  Instant signal_from;  // The stop signal goes out at this time, if no hook is running,
  Instant signal_by;    // and at this time even if one is.
  Instant kill_at;

  bool operator==(const StopTimes&) const = default;

  Instant signal_at(bool hook_runs) const { return hook_runs ? signal_by : std::min(signal_from, signal_by); }
  // Deadlines only ever move closer, so a stop may be asked for any number of times.
  StopTimes tightened_by(const StopTimes& other) const {
    return {std::min(signal_from, other.signal_from), std::min(signal_by, other.signal_by),
            std::min(kill_at, other.kill_at)};
  }

  static void fields(auto& self, auto visit) {
    visit("signalFrom", self.signal_from);
    visit("signalBy", self.signal_by);
    visit("killAt", self.kill_at);
  }
};

struct HookStatus {
  std::optional<Instant> ended_at;
  std::optional<int> exit_code;  // Absent if it was still running when its container ended.
  std::string output;

  bool operator==(const HookStatus&) const = default;

  static void fields(auto& self, auto visit) {
    visit("endedAt", self.ended_at);
    visit("exitCode", self.exit_code);
    visit("output", self.output);
  }
};

struct RunStatus {
  std::string container;
  int run = 0;  // Counts from 0, so it is also the restart count.
  int pid = 0;  // It identifies the process only while the container's cgroup holds it.
  Instant started_at;
  WallTime started_wall;
  std::string start_error;
  // Its program is not running yet. Only an agent that attaches meanwhile is told of such a run.
  bool is_launching = false;
  std::optional<HookStatus> post_start;

  std::optional<Instant> stop_began_at;
  std::optional<StopTimes> stop;
  bool unhealthy = false;  // It was stopped because a probe or its postStart hook failed.
  bool fenced = false;     // Or because the pod's lease ran out.
  std::optional<HookStatus> pre_stop;
  std::optional<Instant> signalled_at;
  std::optional<Instant> killed_at;  // Only by a stop's deadline.

  std::optional<int> exit_code;  // Of the main process; 128 + n after signal n.
  bool oom_killed = false;
  bool fork_refused = false;
  bool lost = false;  // Set by the agent, when the shim or the machine died before the run's end was known.
  std::optional<Instant> finished_at;
  WallTime finished_wall;
  std::string message;  // What it left as its termination message.

  std::int64_t dropped_log_bytes = 0;
  std::string log_error;

  bool operator==(const RunStatus&) const = default;
  bool hook_running() const { return pre_stop && !pre_stop->ended_at; }

  static void fields(auto& self, auto visit) {
    visit("container", self.container);
    visit("run", self.run);
    visit("pid", self.pid);
    visit("startedAt", self.started_at);
    visit("startedWall", self.started_wall);
    visit("startError", self.start_error);
    visit("isLaunching", self.is_launching);
    visit("postStart", self.post_start);
    visit("stopBeganAt", self.stop_began_at);
    visit("stop", self.stop);
    visit("unhealthy", self.unhealthy);
    visit("fenced", self.fenced);
    visit("preStop", self.pre_stop);
    visit("signalledAt", self.signalled_at);
    visit("killedAt", self.killed_at);
    visit("exitCode", self.exit_code);
    visit("oomKilled", self.oom_killed);
    visit("forkRefused", self.fork_refused);
    visit("lost", self.lost);
    visit("finishedAt", self.finished_at);
    visit("finishedWall", self.finished_wall);
    visit("message", self.message);
    visit("droppedLogBytes", self.dropped_log_bytes);
    visit("logError", self.log_error);
  }
};

// Stops a run whose lease is ending. No hook is started or waited for, and nothing delays the SIGKILL.
inline void fence(RunStatus& run, Instant now, Duration left) {
  if (run.finished_at) return;
  const StopTimes times{now, now, now + left};
  if (!run.stop) run.stop_began_at = now;
  // A deadline that is only slightly earlier is ignored, or every call would change the status and cause a report.
  if (!run.fenced || times.kill_at + 10ms < run.stop.value().kill_at)
    run.stop = run.stop.value_or(times).tightened_by(times);
  run.fenced = true;
}

struct AwaitExit {};
struct WakeAt {
  Instant time;
};
struct SendStopSignal {};
struct KillAll {};
using StopStep = std::variant<AwaitExit, WakeAt, SendStopSignal, KillAll>;

inline StopStep next_stop_step(const RunStatus& run, Instant now) {
  if (!run.stop || run.finished_at || run.killed_at) return AwaitExit{};
  if (!run.signalled_at) {
    const Instant signal_at = run.stop->signal_at(run.hook_running());
    if (now < signal_at) return WakeAt{signal_at};
    return SendStopSignal{};
  }
  const Instant kill_at = std::max(run.stop->kill_at, *run.signalled_at + (run.fenced ? 0s : kMinTermWindow));
  if (now < kill_at) return WakeAt{kill_at};
  return KillAll{};
}

}  // namespace podkeeper::runtime
