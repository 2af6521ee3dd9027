#include "agent/lifecycle/pod_lifecycle.h"

#include <fmt/core.h>

#include "agent/lifecycle/pod_images.h"
#include "agent/lifecycle/probing.h"
#include "agent/requests/pod_names.h"
#include "agent/requests/shim_requests.h"
#include "agent/requests/volume_requests.h"

namespace podkeeper::agent {
namespace {

using runtime::kMinTermWindow;
using runtime::StopTimes;

// A shim blocked on a dead disk keeps no deadline; this long after one, the agent kills for it.
constexpr Duration kStuckShimDelay = 250ms;
constexpr Duration kSlowSync = 5s;

StopTimes stop_times(const StopOrder& order, const PodSpec& pod, const ContainerSpec& container, bool waits_its_turn) {
  const Instant grace_ends = order.began + order.grace.value_or(pod.grace);
  const Instant hook_begins = order.endpoint_removal ? order.endpoint_removal->until : order.began;
  const StopTimes own{waits_its_turn ? grace_ends : hook_begins + container.pre_stop.sleep, grace_ends, grace_ends};
  if (!order.node_deadline) return own;
  const Instant last_signal = *order.node_deadline - kMinTermWindow;
  return own.tightened_by({last_signal, last_signal, *order.node_deadline});
}

// A sidecar's hook runs at once, but its signal waits for all that started after it.
std::optional<StopTimes> wanted_stop(const Pod& pod, std::size_t index) {
  const ContainerSpec& spec = pod.spec.containers[index];
  std::optional<StopTimes> times;
  if (const auto& own = pod.containers[index].stop) times = stop_times(*own, pod.spec, spec, false);
  if (!pod.stop || pod.is_being_withdrawn()) return times;
  const auto later = pod.containers.begin() + static_cast<std::ptrdiff_t>(index) + 1;
  const bool waits =
      spec.role == Role::kSidecar && std::ranges::any_of(later, pod.containers.end(), &ContainerState::alive);
  const StopTimes shared = stop_times(*pod.stop, pod.spec, spec, waits);
  return times.value_or(shared).tightened_by(shared);
}

// When the agent sends the stop signal for a stuck shim: half way from when it was due to the kill. A shim that is only
// slow has thus had its time, and the program still has some.
std::optional<Instant> late_signal_time(const ContainerState& container, const StopTimes& times) {
  if (!container.overdue_at || !container.running() || container.signalled_by_agent) return std::nullopt;
  const runtime::RunStatus& run = container.current.value();
  if (run.signalled_at || run.is_launching) return std::nullopt;
  const Instant due = std::max(container.overdue_set_at,
                               run.hook_running() ? times.signal_by : std::min(times.signal_from, times.signal_by));
  return due + (*container.overdue_at - due) / 2;
}

void stop_container(Pod& pod, std::size_t index, Instant now, Actions& actions, PodOutlook& outlook) {
  ContainerState& container = pod.containers[index];
  const auto times = container.alive() ? wanted_stop(pod, index) : std::nullopt;
  if (!times) return;
  const bool has_hook = pod.spec.containers[index].pre_stop.command;
  const bool send = pod.shim == ShimState::kPresent && container.stop_requested != times;
  if (send) {
    container.stop_requested = times;
    const int run = container.next_run() - (container.start_requested ? 0 : 1);
    actions.push_back(
        {pod.uid, StopContainer{index, run, *times, has_hook && times->signal_by > now, container.stop.has_value()}});
  }
  // A shim that has not even said hello is held to the deadline too.
  if (send || (!container.stop_requested && !container.overdue_at)) {
    const Instant last_signal = has_hook ? times->signal_by : std::min(times->signal_from, times->signal_by);
    container.overdue_at = std::max(times->kill_at, std::max(last_signal, now) + kMinTermWindow) + kStuckShimDelay;
    container.overdue_set_at = now;
  }
  if (const auto late = late_signal_time(container, *times); late && *late <= now) {
    container.signalled_by_agent = true;
    actions.push_back({pod.uid, SignalContainer{index, container.current.value().pid}});
  } else {
    keep_earliest(outlook.wake, late);
  }
  if (container.overdue_at && *container.overdue_at <= now) {
    container.overdue_at.reset();
    actions.push_back({pod.uid, KillContainer{index}});
  }
  keep_earliest(outlook.wake, container.overdue_at);
}

// Empty if it has its network, or can get it.
std::string network_fault(const Pod& pod, const Surroundings& around) {
  const NetworkView& network = around.network;
  if (!pod.spec.has_own_address || pod.has_run_under_this_shim()) return "";
  if (!around.node.is_root) return "an address of its own needs an agent that is root; or set hostNetwork: true";
  if (!network.range) return "the coordinator has given this node no range";
  if (!network.holds(pod.address)) return "every address of " + network.range->text() + " is taken";
  return network.status && !network.status->has_bridge ? network.status->problem : "";
}

bool has_its_image(Pod& pod, std::size_t index, const Surroundings& around, PodOutlook& outlook) {
  if (!pod.spec.containers[index].has_image) return true;
  const ImageFetch& fetch = fetch_for(pod, index, around, pod.fetches);
  if (fetch.answer) return true;
  if (fetch.hold || fetch.pulled_since) {
    pod.containers[index].hold = fetch.hold.value_or(WaitReason{"ContainerCreating", "Its image is being pulled"});
  } else {
    // It is likely to be in the store, so the shim is launched meanwhile.
    outlook.starting = true;
    outlook.needs_shim = pod.shim == ShimState::kAbsent;
  }
  return false;
}

void start_container(Pod& pod, std::size_t index, const Surroundings& around, Moment now, Actions& actions,
                     PodOutlook& outlook) {
  ContainerState& container = pod.containers[index];
  if (const auto due = std::max(container.restart_at, container.retry_at); due > now.monotonic)
    return keep_earliest(outlook.wake, due);
  if (container.start_requested) {
    outlook.starting = true;
    return;
  }
  if (const std::string fault = network_fault(pod, around); !fault.empty())
    return hold_container(pod, index, network_hold(fault), now);
  if (!has_its_image(pod, index, around, outlook)) return;
  auto request = start_request(pod, index, around);
  if (WaitReason* hold = std::get_if<WaitReason>(&request)) return hold_container(pod, index, std::move(*hold), now);
  // After a failed mount, the reason stands until a start succeeds.
  if (!container.retry_at) container.hold.reset();
  outlook.starting = true;
  outlook.needs_shim = pod.shim == ShimState::kAbsent;
  // Nothing may run that a later agent could not find.
  if (pod.shim != ShimState::kPresent || pod.saved_revision < std::max<std::int64_t>(pod.address_revision, 1)) return;
  if (around.network.is_pending()) return;
  container.start_requested = pod.has_unsynced_writes = true;
  note_image_used(pod, index);
  actions.push_back({pod.uid, StartContainer{index, std::get<runtime::StartRequest>(std::move(request))}});
}

void start_containers(Pod& pod, const Surroundings& around, Moment now, Actions& actions, PodOutlook& outlook) {
  bool behind_hook = false;
  for (std::size_t index = 0; index < pod.containers.size(); ++index) {
    const ContainerState& container = pod.containers[index];
    const ContainerSpec& spec = pod.spec.containers[index];
    // A postStart hook holds back the containers after it, but not their restarts.
    if (container.will_start() && (!behind_hook || container.is_up_to_date()))
      start_container(pod, index, around, now, actions, outlook);
    if (spec.role != Role::kApp && !pod.lets_next_start(index)) return;
    const auto fetch = pod.fetches.find(spec.name);
    const bool creating = container.start_requested || (container.running() && container.stage == Stage::kCreating) ||
                          (container.will_start() && fetch != pod.fetches.end() && !fetch->second.hold);
    behind_hook = behind_hook || (creating && spec.post_start.exists());
  }
}

void update_volumes(Pod& pod, const Surroundings& around, Moment now, Actions& actions) {
  if (!pod.volumes_behind || pod.shim != ShimState::kPresent || !pod.may_have_processes()) return;
  pod.volumes_behind = false;
  PodVolumes volumes = resolve_volumes(pod, around);
  if (std::exchange(pod.missing_volume, volumes.missing) != volumes.missing && !volumes.missing.empty())
    pod.note({now.wall, true, "FailedMount", "The files stay as they were in " + volumes.missing});
  std::erase_if(volumes.request.volumes,
                [](const runtime::Volume& volume) { return volume.kind != runtime::VolumeKind::kFiles; });
  if (!volumes.request.volumes.empty()) actions.push_back({pod.uid, UpdateVolumes{std::move(volumes.request)}});
}

// So that whoever has the volumes next finds all that was written. A container that only restarts is not worth it.
void sync_volumes(Pod& pod, const Surroundings& around, Moment now, Actions& actions, PodOutlook& outlook) {
  const bool may_move = pod.stop || pod.retired || pod.finished() || (!pod.is_confirmed && pod.is_movable());
  if (pod.is_synced() || !may_move || pod.may_have_processes()) return;
  if (pod.sync_due_at > now.monotonic) return keep_earliest(outlook.wake, pod.sync_due_at);
  if (pod.is_syncing) return pod.note_sync_trouble("its volumes are taking long to sync", now.wall);
  std::vector<Path> folders = shared_folders(pod, around);
  pod.has_unsynced_writes = false;
  if (folders.empty()) return;
  pod.is_syncing = true;
  pod.sync_due_at = now.monotonic + kSlowSync;
  keep_earliest(outlook.wake, pod.sync_due_at);
  actions.push_back({pod.uid, SyncVolumes{std::move(folders)}});
}

// The shim's memory of exit codes is given up only once they are on disk, or no longer matter.
bool is_done_with_shim(const Pod& pod) {
  if (pod.shim != ShimState::kPresent || pod.may_have_processes()) return false;
  if (pod.stop) return pod.is_saved_or_unsavable();
  return pod.completed() && pod.saved_revision == pod.revision;
}

}  // namespace

void hold_container(Pod& pod, std::size_t index, WaitReason hold, Moment now) {
  doubt_image(pod.fetches, pod.spec.containers[index].name, now.monotonic);
  if (pod.containers[index].hold == hold) return;
  pod.note({now.wall, true, hold.event_reason,
            fmt::format("Container {} cannot start: {}", pod.spec.containers[index].name, hold.message)});
  pod.containers[index].hold = std::move(hold);
}

PodOutlook decide(Pod& pod, const Surroundings& around, Moment now, Actions& actions) {
  PodOutlook outlook;
  if (pod.retry_at && *pod.retry_at <= now.monotonic) {
    pod.retry_at.reset();
    pod.requested_revision = pod.saved_revision;
  }
  outlook.wake = pod.retry_at;
  if (!pod.stop && !pod.finished()) keep_earliest(outlook.wake, pod.expires_at);
  if (pod.is_being_withdrawn()) keep_earliest(outlook.wake, pod.stop->endpoint_removal->until);

  for (std::size_t index = 0; index < pod.containers.size(); ++index) {
    keep_earliest(outlook.wake, watch_health(pod, index, now, actions));
    stop_container(pod, index, now.monotonic, actions, outlook);
  }
  const bool node_is_able = !pod.retry_at || (pod.shim == ShimState::kPresent && pod.saved_revision > 0);
  if (pod.admitted && !pod.stop && !pod.hold && !pod.retired && !pod.finished() && node_is_able)
    start_containers(pod, around, now, actions, outlook);
  pursue_images(pod, now.monotonic, actions, outlook);
  if (!pod.hold && !pod.retired) update_volumes(pod, around, now, actions);
  if (pod.shim == ShimState::kPresent && !around.network.is_pending() &&
      std::exchange(pod.file_overrides_behind, false))
    actions.push_back({pod.uid, UpdateFileOverrides{{file_overrides_for(pod, around)}}});
  sync_volumes(pod, around, now, actions, outlook);
  if (pod.shim == ShimState::kPresent && std::exchange(pod.lease_is_new, false))
    actions.push_back({pod.uid, RenewLease{}});
  if (is_done_with_shim(pod)) {
    pod.shim = ShimState::kLeaving;
    actions.push_back({pod.uid, ReleaseShim{}});
  }
  return outlook;
}

}  // namespace podkeeper::agent
