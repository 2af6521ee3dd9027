#include "agent/lifecycle/pod_lifecycle.h"

#include <fmt/core.h>

#include "agent/lifecycle/pod_images.h"
#include "agent/lifecycle/probing.h"
#include "agent/requests/api_access.h"
#include "agent/requests/pod_names.h"
#include "agent/requests/shim_requests.h"
#include "agent/requests/volume_requests.h"

namespace podkeeper::agent {
namespace {

// For how long after the agent's start a pod waits to hear of its token. Most programs that need one exit without it.
constexpr Duration kTokenWait = 1s;
using runtime::kMinTermWindow;

// A shim blocked on a dead disk keeps no deadline; this long after one, the agent kills for it.
constexpr Duration kStuckShimDelay = 250ms;
constexpr Duration kSlowSync = 5s;

StopTimes stop_times(const StopOrder& order, const PodSpec& pod, const ContainerSpec& container,
                     bool waits_for_later_containers) {
  const Instant grace_ends = order.began + order.grace.value_or(pod.grace);
  const Instant hook_begins = order.endpoint_removal ? order.endpoint_removal->until : order.began;
  const StopTimes own{waits_for_later_containers ? grace_ends : hook_begins + container.pre_stop.sleep, grace_ends,
                      grace_ends};
  if (!order.node_deadline) return own;
  const Instant last_signal = *order.node_deadline - kMinTermWindow;
  return own.tightened_by({last_signal, last_signal, *order.node_deadline});
}

// A sidecar's hook runs at once, but its signal waits for all that started after it.
std::optional<StopTimes> wanted_stop(const Pod& pod, std::size_t index) {
  const ContainerSpec& spec = pod.spec.containers[index];
  std::optional<StopTimes> times;
  if (const auto& own = pod.live.containers[index].stop) times = stop_times(*own, pod.spec, spec, false);
  if (!pod.stop() || pod.is_leaving_services()) return times;
  const bool waits = spec.role == Role::kSidecar && pod.is_any_alive(index + 1);
  const StopTimes shared = stop_times(*pod.stop(), pod.spec, spec, waits);
  return times.value_or(shared).tightened_by(shared);
}

// When the agent sends the stop signal for a stuck shim: half way from when it was due to the kill. A shim that is only
// slow has thus had its time, and the program still has some.
std::optional<Instant> late_signal_time(const Pod& pod, std::size_t index, const StopTimes& times) {
  const ContainerLiveState& container = pod.live.containers[index];
  if (!container.overdue_at || !pod.container(index).running() || container.signalled_by_agent) return std::nullopt;
  const RunStatus& run = pod.container(index).current.value();
  if (run.signalled_at || run.is_launching) return std::nullopt;
  const Instant due = std::max(container.overdue_set_at, times.signal_at(run.hook_running()));
  return due + (*container.overdue_at - due) / 2;
}

void stop_container(Pod& pod, std::size_t index, Instant now, Actions& actions, PodOutcome& outcome) {
  ContainerLiveState& container = pod.live.containers[index];
  const auto times = pod.is_alive(index) ? wanted_stop(pod, index) : std::nullopt;
  if (!times) return;
  const bool has_hook = pod.spec.containers[index].pre_stop.command;
  const bool send = pod.has_shim() && container.stop_requested != times;
  if (send) {
    container.stop_requested = times;
    const int run = pod.container(index).next_run() - (container.start_requested ? 0 : 1);
    actions.push_back(
        {pod.uid(), StopContainer{index, run, *times, has_hook && times->signal_by > now, container.stop.has_value()}});
  }
  // A shim that has not yet sent its first report is held to the deadline too.
  if (send || (!container.stop_requested && !container.overdue_at)) {
    const Instant last_signal = std::max(times->signal_at(has_hook), now);
    container.overdue_at = std::max(times->kill_at, last_signal + kMinTermWindow) + kStuckShimDelay;
    container.overdue_set_at = now;
  }
  if (const auto late = late_signal_time(pod, index, *times); late && *late <= now) {
    container.signalled_by_agent = true;
    actions.push_back({pod.uid(), SignalContainer{index, pod.container(index).current.value().pid}});
  } else {
    keep_earliest(outcome.wake, late);
  }
  if (container.overdue_at && *container.overdue_at <= now) {
    container.overdue_at.reset();
    actions.push_back({pod.uid(), KillContainer{index}});
  }
  keep_earliest(outcome.wake, container.overdue_at);
}

// Empty if it has its network, or can get it.
std::string network_problem(const Pod& pod, const PodInputs& inputs) {
  const NetworkView& network = inputs.network;
  if (!pod.spec.has_own_address || pod.has_run_under_this_shim()) return "";
  if (!inputs.node.is_root) return "an address of its own needs an agent that is root; or set hostNetwork: true";
  if (!network.range) return "the coordinator has given this node no range";
  if (!network.holds(pod.record().address)) return "every address of " + network.range->text() + " is taken";
  if (network.status && network.status->is_behind && network.unguarded_pods.contains(pod.uid()))
    return "the network policies cannot be put in place: " + network.status->problem;
  return network.status && !network.status->has_bridge ? network.status->problem : "";
}

bool has_its_image(Pod& pod, std::size_t index, const PodInputs& inputs, PodOutcome& outcome) {
  if (!pod.spec.containers[index].has_image) return true;
  const ImageFetch& fetch = fetch_for(pod, index, inputs, pod.live.fetches);
  if (fetch.answer) return true;
  if (fetch.wait_reason || fetch.pulled_since) {
    pod.live.containers[index].wait_reason =
        fetch.wait_reason.value_or(WaitReason{"ContainerCreating", "Its image is being pulled"});
  } else {
    // It is likely to be in the store, so the shim is launched meanwhile.
    outcome.starting = true;
    outcome.needs_shim = pod.live.shim == ShimState::kAbsent;
  }
  return false;
}

bool awaits_tokens(const Pod& pod) {
  return !pod.live.tokens && !pod.has_run_under_this_shim() && !api::token_sources_of(pod.document()).empty();
}

void start_container(Pod& pod, std::size_t index, const PodInputs& inputs, Moment now, Actions& actions,
                     PodOutcome& outcome) {
  ContainerLiveState& container = pod.live.containers[index];
  if (const auto due = std::max(pod.container(index).restart_at, container.retry_at); due > now.monotonic)
    return keep_earliest(outcome.wake, due);
  if (container.start_requested) {
    outcome.starting = true;
    return;
  }
  if (pod.container(index).old_image) return;
  if (const std::string problem = network_problem(pod, inputs); !problem.empty())
    return set_container_waiting(pod, index, network_wait_reason(problem), now);
  if (!has_its_image(pod, index, inputs, outcome)) return;
  if (const Instant due = inputs.node.started + kTokenWait; due > now.monotonic && awaits_tokens(pod)) {
    outcome.starting = true;
    return keep_earliest(outcome.wake, due);
  }
  auto request = start_request(pod, index, inputs);
  if (WaitReason* wait_reason = std::get_if<WaitReason>(&request))
    return set_container_waiting(pod, index, std::move(*wait_reason), now);
  // After a failed mount, the reason stands until a start succeeds.
  if (!container.retry_at) container.wait_reason.reset();
  outcome.starting = true;
  outcome.needs_shim = pod.live.shim == ShimState::kAbsent;
  if (pod.is_assigned() && pod.spec.restart_policy == RestartPolicy::kNever && !pod.record().may_have_run) {
    pod.edit().may_have_run = true;
    pod.live.start_revision = pod.revision();
  }
  // Nothing may run that a later agent could not find.
  if (!pod.has_shim() || pod.saved_revision() < pod.live.start_revision) return;
  if (inputs.network.is_pending()) return;
  // The shim joins the pod to the network at its first start.
  if (inputs.network.unguarded_pods.contains(pod.uid()) && !pod.has_run_under_this_shim()) return;
  container.start_requested = pod.live.has_unsynced_writes = true;
  note_image_used(pod, index);
  if (const std::string problem = token_mount_problem(pod, index, inputs.node); !problem.empty())
    pod.add_event({now.wall, inputs.node.is_root, "NoToken",
                   fmt::format("Container {} gets no token: {}", pod.spec.containers[index].name, problem)});
  actions.push_back({pod.uid(), StartContainer{index, std::get<StartRequest>(std::move(request))}});
}

void start_containers(Pod& pod, const PodInputs& inputs, Moment now, Actions& actions, PodOutcome& outcome) {
  bool behind_hook = false;
  for (std::size_t index = 0; index < pod.container_count(); ++index) {
    const ContainerState& container = pod.container(index);
    const ContainerSpec& spec = pod.spec.containers[index];
    // A postStart hook holds back the containers after it, but not their restarts.
    if (container.will_start() && (!behind_hook || container.is_up_to_date()))
      start_container(pod, index, inputs, now, actions, outcome);
    if (spec.role != Role::kApp && !pod.lets_next_start(index)) return;
    const auto fetch = pod.live.fetches.find(spec.name);
    const bool creating = pod.live.containers[index].start_requested ||
                          (container.running() && container.stage == Stage::kCreating) ||
                          (container.will_start() && fetch != pod.live.fetches.end() && !fetch->second.wait_reason);
    behind_hook = behind_hook || (creating && spec.post_start.exists());
  }
}

void update_volumes(Pod& pod, const PodInputs& inputs, Moment now, Actions& actions) {
  if (!pod.live.volumes_behind || !pod.has_shim() || !pod.may_have_processes()) return;
  pod.live.volumes_behind = false;
  PodVolumes volumes = resolve_volumes(pod, inputs, inputs.node.is_root || !pod.is_assigned());
  if (std::exchange(pod.live.missing_volume, volumes.missing) != volumes.missing && !volumes.missing.empty())
    pod.warn(now, "FailedMount", "The files stay as they were in " + volumes.missing);
  std::erase_if(volumes.request.volumes,
                [](const runtime::Volume& volume) { return volume.kind != runtime::VolumeKind::kFiles; });
  if (!volumes.request.volumes.empty()) actions.push_back({pod.uid(), UpdateVolumes{std::move(volumes.request)}});
}

// Syncs shared volumes, so that the next node to use them finds all writes. A container that only restarts is not worth
// it.
void sync_volumes(Pod& pod, const PodInputs& inputs, Moment now, Actions& actions, PodOutcome& outcome) {
  const bool may_move =
      pod.stop() || pod.is_retired() || pod.finished() || (!pod.record().is_confirmed && pod.is_movable());
  if (pod.is_synced() || !may_move || pod.may_have_processes()) return;
  if (pod.live.sync_due_at > now.monotonic) return keep_earliest(outcome.wake, pod.live.sync_due_at);
  if (pod.live.is_syncing) return pod.set_sync_error("its volumes are taking long to sync", now.wall);
  std::vector<Path> folders = shared_folders(pod, inputs);
  pod.live.has_unsynced_writes = false;
  if (folders.empty()) return;
  pod.live.is_syncing = true;
  pod.live.sync_due_at = now.monotonic + kSlowSync;
  keep_earliest(outcome.wake, pod.live.sync_due_at);
  actions.push_back({pod.uid(), SyncVolumes{std::move(folders)}});
}

// The shim's memory of exit codes is given up only once they are on disk, or no longer matter.
bool is_done_with_shim(const Pod& pod) {
  if (!pod.has_shim() || pod.may_have_processes()) return false;
  if (pod.stop()) return pod.is_saved_or_unsavable();
  return pod.completed() && pod.is_saved();
}

}  // namespace

void set_container_waiting(Pod& pod, std::size_t index, WaitReason wait_reason, Moment now) {
  recheck_image(pod.live.fetches, pod.spec.containers[index].name, now.monotonic);
  if (pod.live.containers[index].wait_reason == wait_reason) return;
  pod.warn(now, wait_reason.event_reason,
           fmt::format("Container {} cannot start: {}", pod.spec.containers[index].name, wait_reason.message));
  pod.live.containers[index].wait_reason = std::move(wait_reason);
}

PodOutcome decide(Pod& pod, const PodInputs& inputs, Moment now, Actions& actions) {
  PodOutcome outcome;
  if (pod.live.retry_at && *pod.live.retry_at <= now.monotonic) {
    pod.live.retry_at.reset();
    pod.retry_save();
  }
  outcome.wake = pod.live.retry_at;
  if (!pod.stop() && !pod.finished()) keep_earliest(outcome.wake, pod.record().expires_at);
  if (pod.is_leaving_services()) keep_earliest(outcome.wake, pod.stop()->endpoint_removal->until);

  for (std::size_t index = 0; index < pod.container_count(); ++index) {
    keep_earliest(outcome.wake, watch_health(pod, index, now, actions));
    stop_container(pod, index, now.monotonic, actions, outcome);
  }
  const bool node_is_able = !pod.live.retry_at || (pod.has_shim() && pod.saved_revision() > 0);
  if (pod.is_admitted() && !pod.stop() && !pod.live.wait_reason && !pod.is_retired() && !pod.finished() && node_is_able)
    start_containers(pod, inputs, now, actions, outcome);
  request_images(pod, now.monotonic, actions, outcome);
  if (!pod.live.wait_reason && !pod.is_retired()) update_volumes(pod, inputs, now, actions);
  if (pod.has_shim() && !inputs.network.is_pending() && std::exchange(pod.live.file_overrides_behind, false))
    actions.push_back({pod.uid(), UpdateFileOverrides{{file_overrides_for(pod, inputs)}}});
  sync_volumes(pod, inputs, now, actions, outcome);
  if (pod.has_shim() && std::exchange(pod.live.lease_is_new, false)) actions.push_back({pod.uid(), RenewLease{}});
  if (is_done_with_shim(pod)) {
    pod.live.shim = ShimState::kLeaving;
    actions.push_back({pod.uid(), ReleaseShim{}});
  }
  return outcome;
}

}  // namespace podkeeper::agent
