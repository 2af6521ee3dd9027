#include "agent/pod_lifecycle.h"

namespace podkeeper::agent {
namespace {

using runtime::kMinTermWindow;

// A shim blocked on a dead disk keeps no deadline; this long after one, the agent kills for it.
constexpr Duration kStuckShimDelay = 250ms;

void stop_containers(Pod& pod, Instant now, Actions& actions, PodOutlook& outlook) {
  const StopOrder& order = pod.stop.value();
  for (std::size_t index = 0; index < pod.containers.size(); ++index) {
    ContainerState& container = pod.containers[index];
    if (!container.alive()) continue;
    const ContainerSpec& spec = pod.spec.containers[index];
    const runtime::StopTimes times = stop_times(order, pod.spec.grace, spec);
    const bool send = pod.shim == ShimState::kPresent && container.stop_requested != times;
    if (send) {
      container.stop_requested = times;
      const int run = container.next_run() - (container.start_requested ? 0 : 1);
      actions.push_back({pod.uid, StopContainer{index, run, times, spec.pre_stop_command && times.signal_by > now}});
    }
    // A shim that has not even said hello is held to the deadline too.
    if (send || (!container.stop_requested && !container.overdue_at)) {
      const Instant last_signal =
          spec.pre_stop_command ? times.signal_by : std::min(times.signal_from, times.signal_by);
      container.overdue_at = std::max(times.kill_at, std::max(last_signal, now) + kMinTermWindow) + kStuckShimDelay;
    }
    if (container.overdue_at && *container.overdue_at <= now) {
      container.overdue_at.reset();
      actions.push_back({pod.uid, KillContainer{index}});
    }
    keep_earliest(outlook.wake, container.overdue_at);
  }
}

void start_containers(Pod& pod, Instant now, Actions& actions, PodOutlook& outlook) {
  for (std::size_t index = 0; index < pod.containers.size(); ++index) {
    ContainerState& container = pod.containers[index];
    if (!container.will_start()) continue;
    if (container.restart_at > now) {
      keep_earliest(outlook.wake, container.restart_at);
      continue;
    }
    outlook.starting = true;
    outlook.needs_shim = pod.shim == ShimState::kAbsent;
    // Nothing may run that a later agent could not find.
    if (container.start_requested || pod.shim != ShimState::kPresent || pod.saved_revision == 0) continue;
    container.start_requested = true;
    actions.push_back({pod.uid, StartContainer{index, container.next_run()}});
  }
}

// The shim's memory of exit codes is given up only once they are on disk, or no longer matter.
bool is_done_with_shim(const Pod& pod) {
  if (pod.shim != ShimState::kPresent || pod.may_have_processes()) return false;
  if (pod.stop) return std::max(pod.saved_revision, pod.unsavable_revision) == pod.revision;
  return pod.completed() && pod.saved_revision == pod.revision;
}

}  // namespace

runtime::StopTimes stop_times(const StopOrder& order, Duration grace, const ContainerSpec& container) {
  const Instant grace_ends = order.began + grace;
  const runtime::StopTimes own{order.began + container.pre_stop_sleep, grace_ends, grace_ends};
  if (!order.node_deadline) return own;
  const Instant last_signal = *order.node_deadline - kMinTermWindow;
  return own.tightened_by({last_signal, last_signal, *order.node_deadline});
}

PodOutlook decide(Pod& pod, Instant now, Actions& actions) {
  PodOutlook outlook;
  if (pod.retry_at && *pod.retry_at <= now) {
    pod.retry_at.reset();
    pod.requested_revision = pod.saved_revision;
  }
  outlook.wake = pod.retry_at;

  if (pod.stop) {
    stop_containers(pod, now, actions, outlook);
  } else if (pod.admitted && !pod.hold && !pod.retired &&
             (!pod.retry_at || (pod.shim == ShimState::kPresent && pod.saved_revision > 0))) {
    start_containers(pod, now, actions, outlook);
  }
  if (is_done_with_shim(pod)) {
    pod.shim = ShimState::kLeaving;
    actions.push_back({pod.uid, ReleaseShim{}});
  }
  return outlook;
}

}  // namespace podkeeper::agent
