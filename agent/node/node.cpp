#include "agent/node/node.h"

#include "agent/lifecycle/pod_history.h"
#include "agent/lifecycle/pod_images.h"
#include "agent/lifecycle/pod_lifecycle.h"
#include "agent/lifecycle/pod_status.h"
#include "agent/requests/pod_names.h"
#include "agent/requests/volume_requests.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kRetryDelay = 2s;

// A pod that a shutdown has stopped keeps its volumes for when it comes back.
void clear_volumes(Pod& pod, Actions& actions) {
  const bool final = pod.is_gone() || (pod.completed_for_good() && pod.is_saved());
  if (!final || !pod.is_admitted() || pod.live.shim != ShimState::kAbsent ||
      std::exchange(pod.live.volumes_cleared, true))
    return;
  actions.push_back({pod.uid(), ClearVolumes{mount_targets(pod)}});
}

void set_node_error(Pod& pod, const char* reason, const Error& error, Moment now) {
  if (!pod.live.retry_at) pod.live.retry_at = now.monotonic + kRetryDelay;
  if (const WaitReason cause{reason, error.message}; std::exchange(pod.live.node_error, cause) != cause)
    pod.warn(now, reason, error.message);
}

void launch(Pod& pod, const NodeFacts& facts, Actions& actions) {
  // The cgroup root may have moved since the pod last ran.
  if (const auto cgroups = pod.cgroup_paths(facts.cgroup_prefix); cgroups != pod.record().cgroups)
    pod.edit().cgroups = cgroups;
  pod.live.shim = ShimState::kAwaited;
  actions.push_back({pod.uid(), LaunchShim{}});
}

}  // namespace

Node::Node(NodeFacts facts, std::function<std::string()> new_uid)
    : facts_{std::move(facts)}, declared_{facts_, pods_, network_, shutdown_, std::move(new_uid)} {}

void Node::restore(PodRecord record, Moment now) {
  Pod& pod = pods_.restore(std::move(record));
  if (pod.is_gone()) return;
  start_order_.restore(pod.record());
  if (pod.record().boot_id != facts_.boot_id) observe_reboot(pod, facts_.boot_id, now);
  // Even after a reboot: an agent before this one may have launched a shim and died before it wrote that down.
  pod.live.shim = ShimState::kAwaited;
  pod.live.has_unsynced_writes = true;
  pods_.defer({pod.uid(), AdoptShim{}});
  admission_.update_occupancy(pod);
  if (!pod.is_retired() && !pod.is_assigned()) declared_.restore(pod, now);
}

void Node::restore(const shutdown::History& history, Moment now) {
  if (history.report) shutdown_.restore(*history.report);
  start_order_.restore(history, now);
}

bool Node::is_adopting() const {
  return std::ranges::any_of(pods_, [](const auto& entry) { return entry.second.awaits_shim(); });
}

void Node::open(Moment now) {
  assigned_.retire_superseded(now);
  declared_.set_complete();
  pods_.mark_all_dirty();
}

void Node::cancel_shutdown(Instant now) {
  if (!shutdown_.is_under_way()) return;
  shutdown_.cancel(now);
  start_order_.begin(shutdown_.report(), now);
}

void Node::assign(const api::Assignments& assignments, Moment now) {
  images_.coordinator_answered(now.monotonic);
  if (assignments.network) {
    network_.apply(*assignments.network, assignments.is_whole);
    network_.start_holds(*assignments.network, now.monotonic);
  }
  removals_.coordinator_answered(assignments.network, now);
  assigned_.apply(assignments, now);
}

void Node::shim_reported(const std::string& uid, const runtime::ShimReport& report, Moment now) {
  Pod& pod = pods_.mark_dirty(uid);
  if (pod.awaits_shim() && report.leaving) pod.require_confirmation();
  if (pod.awaits_shim()) observe_shim_found(pod, report.runs, facts_.settings.longest_back_off, now);
  // The agent that admitted it died before it wrote that down.
  if (!pod.is_admitted() && !report.runs.empty()) admission_.admit(pod, now);
  for (const RunStatus& run : report.runs) observe_run(pod, run, facts_.settings.longest_back_off, now);
  for (const runtime::MountFailure& failure : report.mount_failures) observe_mount_failure(pod, failure, now);
  for (const std::string& container : report.fenced_starts) observe_fenced_start(pod, container);
  for (const std::string& problem : report.log_problems) pod.warn(now, "LogNotPublished", problem);
  if (report.is_frozen) observe_freeze(pod, *report.is_frozen);
  if (report.drained && pod.is_leaving_services()) pod.live.removal.is_drained = true;
  if (report.leaving) pod.live.shim = ShimState::kLeaving;
}

void Node::shim_gone(const std::string& uid, Moment now) {
  Pod& pod = pods_.mark_dirty(uid);
  // The agent before may have let it go and reported the pod's end, with no room on the disk to record that.
  if (pod.awaits_shim()) pod.require_confirmation();
  if (pod.awaits_shim() && declared_.is_complete())
    set_node_error(pod, "FailedCreatePodSandBox", {"the shim exited at once"}, now);
  observe_shim_gone(pod, facts_.settings.longest_back_off, now);
}

void Node::shim_failed(const std::string& uid, const Error& error, Moment now) {
  Pod& pod = pods_.mark_dirty(uid);
  pod.live.shim = ShimState::kAbsent;
  set_node_error(pod, "FailedCreatePodSandBox", error, now);
}

void Node::pod_saved(const std::string& uid, std::int64_t revision, const Result<void>& result, Moment now) {
  if (!pods_.contains(uid)) return;
  Pod& pod = pods_.mark_dirty(uid);
  pods_.save_finished(pod, revision, static_cast<bool>(result));
  if (!result) set_node_error(pod, "FailedSave", result.error(), now);
}

bool Node::probe_finished(const std::string& uid, const RunProbe& probe, const ProbeResult& result, Moment now) {
  const bool needs_step = pods_.contains(uid) && observe_probe(pods_.at(uid), probe, result, now);
  if (needs_step) pods_.mark_dirty(uid);
  return needs_step;
}

void Node::volumes_synced(const std::string& uid, const Result<void>& result, Moment now) {
  if (!pods_.contains(uid)) return;
  Pod& pod = pods_.mark_dirty(uid);
  pod.live.is_syncing = false;
  pod.live.sync_due_at = now.monotonic + (result ? 0s : kRetryDelay);
  if (result) return pod.live.sync_error.clear();
  pod.live.has_unsynced_writes = true;
  pod.set_sync_error(result.error().message, now.wall);
}

void Node::report_too_large(const std::string& uid) {
  constexpr const char* kReason = "NotReported";
  const Pod& pod = pods_.at(uid);
  if (std::ranges::count(pod.record().events, kReason, &Event::reason) > 0) return;
  pods_.mark_dirty(uid).add_event(
      {pod.record().created, true, kReason, "The cluster does not list it: with its status it is larger than 2 MiB"});
}

void Node::network_applied(std::int64_t revision, const runtime::NetworkReport& report) {
  network_.plan_applied(revision, report);
  pods_.mark_dirty(removals_.waiting());
}

void Node::observe_levels(const Levels& levels, Instant now) {
  images_.expire_successors(now);
  if (evictor_.observe_levels(levels, now)) admission_.recheck_waiting();
}

bool Node::observe_host(const NodeFacts& found) {
  facts_.pids_limit = found.pids_limit;
  const bool has_new_names = found.name_files != facts_.name_files;
  if (has_new_names) {
    const NodeFacts before = facts_;
    facts_.name_files = found.name_files;
    for (const auto& [uid, pod] : pods_) {
      if (pod.may_have_processes() && file_overrides_for(pod, {before, declared_.config(), network_.view()}) !=
                                          file_overrides_for(pod, {facts_, declared_.config(), network_.view()}))
        pods_.mark_dirty(uid).live.file_overrides_behind = true;
    }
  }
  const bool has_moved = found.address != facts_.address;
  if (!has_moved && found.host_name == facts_.host_name && found.capacity == facts_.capacity) return has_new_names;

  facts_.address = found.address;
  facts_.host_name = found.host_name;
  facts_.capacity = found.capacity;
  ++host_revision_;
  network_.host_changed();
  admission_.recheck_waiting();
  declared_.retry_edits();
  // Each pod's status has the node's address, and is reported again only when its record is edited.
  for (const auto& [uid, pod] : pods_) {
    if (has_moved && !pod.is_gone()) pods_.mark_dirty(uid).edit();
  }
  return true;
}

Actions Node::step(Moment now) {
  Actions actions;
  declared_.reconcile(now);
  pods_.mark_due_dirty(now.monotonic);
  do {
    while (pods_.has_dirty()) advance(pods_.take_dirty(), now, actions);
    admission_.admit_applicants(now);
    if (!pods_.has_dirty()) start_order_.advance(now);
    if (pods_.has_dirty()) continue;
    for (const std::string& uid : launches_.admit(now.monotonic)) launch(pods_.mark_dirty(uid), facts_, actions);
    shutdown_.advance(now.monotonic);
  } while (pods_.has_dirty());

  network_.update_eligibility(shutdown_.is_under_way(), now.monotonic);
  std::ranges::move(pods_.take_deferred(), std::back_inserter(actions));
  std::erase_if(actions, [&](const Action& action) {
    return !pods_.contains(action.uid) && !std::holds_alternative<ForgetPod>(action.what) &&
           !std::holds_alternative<ClearVolumes>(action.what);
  });
  std::ranges::stable_sort(actions, {}, [](const Action& action) { return action.what.index(); });
  return actions;
}

std::optional<Instant> Node::next_wake() const {
  std::optional<Instant> wake = pods_.next_wake();
  keep_earliest(wake, start_order_.next_wake());
  keep_earliest(wake, launches_.next_wake());
  keep_earliest(wake, shutdown_.next_wake());
  keep_earliest(wake, network_.next_wake());
  return wake;
}

void Node::advance(Pod& pod, Moment now, Actions& actions) {
  const PodRecord& record = pod.record();
  if (!record.gone) {
    if (declared_.is_complete() && !record.retired) declared_.update_priority(pod, now);
    stops_.update_stop_order(pod, now);
    replace_old_images(pod, facts_, now);
    removals_.advance(pod, now, actions);
    admission_.update_wait_reason(pod, now);
    if (declared_.is_complete()) network_.provide_address(pod);
    network_.update_endpoint(pod);
    network_.warn_of_problems(pod, now);
  }

  const PodInputs inputs{facts_, record.assigned ? assigned_.config() : declared_.config(), network_.view()};
  const std::optional<Instant> turn_ends = start_order_.update(pod, now);
  PodOutcome outcome = decide(pod, inputs, now, actions);
  keep_earliest(outcome.wake, turn_ends);
  keep_earliest(outcome.wake, declared_.request_file_check(pod, now.monotonic, actions));
  pods_.set_wake(pod, outcome.wake);
  if (outcome.needs_shim) launches_.request(pod.uid(), record.priority.value_or(0));
  if (!outcome.starting) launches_.remove(pod.uid());
  if (!pod.live.retry_at && pod.is_saved() && !pod.awaits_shim() && !outcome.starting) pod.live.node_error.reset();

  shutdown_.record_progress(pod);
  admission_.update_occupancy(pod);
  record_timings(pod, now.monotonic);
  record_transitions(pod, now.wall);
  const bool is_over = record.retired && !record.gone && pod.live.shim == ShimState::kAbsent && pod.is_synced();
  if (is_over) pod.edit().gone = true;
  clear_volumes(pod, actions);
  if (!admission_.is_applicant(pod)) pods_.flush_changes(pod, actions);
  if (is_over) pods_.move_to_history(pod, [this](const Pod& old) { return images_.is_kept_for_successor(old); });
}

void Node::record_timings(Pod& pod, Instant now) {
  // Containers start in order, so the last one to have a process is the last in the list.
  if (const auto& last = pod.record().containers.back().current; pod.live.starting_since && last && last->pid != 0)
    timings_.starts.add(last->started_at - std::exchange(pod.live.starting_since, std::nullopt).value());
  if (pod.live.stopping_since && !pod.may_have_processes())
    timings_.stops.add(now - std::exchange(pod.live.stopping_since, std::nullopt).value());
}

}  // namespace podkeeper::agent
