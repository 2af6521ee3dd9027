#include "agent/wind_down.h"

namespace podkeeper::agent {
namespace {

// How long the disk is waited for, before the lock is released or the agent exits.
constexpr Duration kFlushTimeout = 2s;
// How long the cluster is waited for after the last stop.
constexpr Duration kLongestHandOver = 30s;

}  // namespace

WindDownStep next_wind_down_step(const WindDownState& state, Instant now) {
  const shutdown::Report* report = state.finished_shutdown;
  if (report == nullptr && !state.wants_exit) return {};

  WindDownStep step;
  Instant flush_deadline = state.flush_deadline.value_or(now + kFlushTimeout);
  Instant until = now;
  if (report != nullptr) {
    const Instant ended = report->ended.value();
    const Instant budget_ends = report->began + report->plan.budget;
    step.logs_shutdown_end = !state.flush_deadline && ended >= state.agent_started;
    if (step.logs_shutdown_end) flush_deadline = std::clamp(budget_ends, now + shutdown::kMargin / 4, flush_deadline);
    // A disk that is only slow is waited for, since each shim stays until its pod's end is on record.
    flush_deadline = std::max(flush_deadline, std::min(state.last_write + kFlushTimeout / 2, budget_ends));
    until = std::min({state.cluster_needs_until, ended + kLongestHandOver, budget_ends});
  }
  step.flush_deadline = flush_deadline;
  if (!state.is_flushed) until = std::max(until, flush_deadline);
  if (now < until) {
    step.wake = until;
    return step;
  }

  step.releases_lock = report != nullptr;
  if (!state.wants_exit) return step;
  if (state.may_remove_network) {
    step.removes_network = true;
    step.wake = now;
  } else if (state.is_removing_network && now < flush_deadline + kFlushTimeout) {
    step.wake = flush_deadline + kFlushTimeout;
  } else {
    step.exits = true;
  }
  return step;
}

}  // namespace podkeeper::agent
