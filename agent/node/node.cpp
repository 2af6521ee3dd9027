#include "agent/node/node.h"

#include "agent/lifecycle/pod_history.h"
#include "agent/lifecycle/pod_lifecycle.h"
#include "agent/lifecycle/pod_status.h"
#include "agent/node/node_shutdown.h"
#include "agent/requests/volume_requests.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kRetryDelay = 2s;

// A pod that a shutdown has stopped keeps them for when it comes back.
void clear_volumes(Pod& pod, Actions& actions) {
  const bool final = pod.gone || (pod.completed_for_good() && pod.saved_revision == pod.revision);
  if (!final || !pod.admitted || pod.shim != ShimState::kAbsent || std::exchange(pod.volumes_cleared, true)) return;
  actions.push_back({pod.uid, ClearVolumes{mount_targets(pod)}});
}

}  // namespace

Node::Node(NodeFacts facts, std::function<std::string()> new_uid)
    : facts_{std::move(facts)}, new_uid_{std::move(new_uid)} {
  const api::NetworkSettings& settings = facts_.settings.network;
  take_network({api::ClusterNetwork::of(settings, facts_.has_joined ? "" : settings.node_range(0).text())}, true);
}

void Node::restore(Pod pod, Moment now) {
  const std::string uid = pod.uid;
  pods_[uid] = std::move(pod);
  Pod& restored = touch(uid);
  restored.derive_spec(facts_.settings.host_images);
  restored.saved_revision = restored.requested_revision = restored.revision;
  if (restored.gone) {
    gone_.insert(uid);
    return;
  }
  if (std::exchange(restored.boot_id, facts_.boot_id) != facts_.boot_id) observe_reboot(restored, now);
  // Even after a reboot: an agent before this one may have launched a shim and died before it wrote that down.
  restored.shim = ShimState::kAwaited;
  restored.has_unsynced_writes = true;
  pending_.push_back({uid, AdoptShim{}});
  update_occupancy(restored);
  if (restored.retired) {
    retiring_.insert(uid);
    return;
  }
  if (restored.assigned) return;
  unreconciled_.try_emplace(restored.spec.key);
  const auto [entry, is_only] = current_.emplace(restored.spec.key, uid);
  if (is_only) return;
  Pod& twin = pods_.at(entry->second);
  const bool twin_is_older = twin.created < restored.created;
  retire(twin_is_older ? twin : restored, now);
  current_[restored.spec.key] = twin_is_older ? uid : twin.uid;
}

void Node::restore(shutdown::Report report) {
  if (report.boot_id != facts_.boot_id) return;
  shutdown_.emplace(std::move(report));
  for (const shutdown::Tier& tier : shutdown_->report().plan.tiers) {
    for (const shutdown::Member& member : tier.members) {
      if (!pods_.contains(member.id)) shutdown_->record(member.id, member.traces, true);
    }
  }
}

bool Node::is_adopting() const {
  return std::ranges::any_of(pods_, [](const auto& entry) { return entry.second.shim == ShimState::kAwaited; });
}

void Node::open(Moment now) {
  retire_superseded(now);
  open_ = true;
  touch_all();
}

void Node::shim_reported(const std::string& uid, const runtime::ShimReport& report, Moment now) {
  Pod& pod = touch(uid);
  if (pod.shim == ShimState::kAwaited && report.leaving) pod.doubt();
  if (pod.shim == ShimState::kAwaited) observe_shim_found(pod, report.runs, facts_.settings.longest_back_off, now);
  // The agent that admitted it died before it wrote that down.
  if (!pod.admitted && !report.runs.empty()) admit(pod, now);
  for (const runtime::RunStatus& run : report.runs) observe_run(pod, run, facts_.settings.longest_back_off, now);
  for (const runtime::MountFailure& failure : report.mount_failures) observe_mount_failure(pod, failure, now);
  for (const std::string& container : report.fenced_starts) observe_fenced_start(pod, container);
  if (report.drained && pod.is_being_withdrawn()) pod.stop->endpoint_removal->is_drained = true;
  if (report.leaving) pod.shim = ShimState::kLeaving;
}

bool Node::probe_finished(const std::string& uid, const RunProbe& probe, const ProbeResult& result, Moment now) {
  const auto found = pods_.find(uid);
  const bool is_news = found != pods_.end() && observe_probe(found->second, probe, result, now);
  if (is_news) touched_.insert(uid);
  return is_news;
}

void Node::shim_gone(const std::string& uid, Moment now) {
  Pod& pod = touch(uid);
  // The agent before may have let it go and reported the pod's end, with no room on the disk to record that.
  if (pod.shim == ShimState::kAwaited) pod.doubt();
  if (pod.shim == ShimState::kAwaited && open_)
    set_fault(pod, "FailedCreatePodSandBox", {"the shim exited at once"}, now);
  observe_shim_gone(pod, facts_.settings.longest_back_off, now);
}

void Node::shim_failed(const std::string& uid, const Error& error, Moment now) {
  Pod& pod = touch(uid);
  pod.shim = ShimState::kAbsent;
  set_fault(pod, "FailedCreatePodSandBox", error, now);
}

void Node::pod_saved(const std::string& uid, std::int64_t revision, const Result<void>& result, Moment now) {
  if (!pods_.contains(uid)) return;
  Pod& pod = touch(uid);
  (result ? pod.saved_revision : pod.unsavable_revision) = revision;
  result || pod.saved_revision == 0 ? void(unsaved_.erase(uid)) : void(unsaved_.insert(uid));
  if (!result) set_fault(pod, "FailedSave", result.error(), now);
}

void Node::set_fault(Pod& pod, const char* reason, const Error& error, Moment now) {
  if (!pod.retry_at) pod.retry_at = now.monotonic + kRetryDelay;
  if (const WaitReason fault{reason, error.message}; std::exchange(pod.fault, fault) != fault) {
    pod.note({now.wall, true, reason, error.message});
  }
}

Actions Node::step(Moment now) {
  Actions actions;
  if (open_) reconcile(now);
  for (std::string& uid : wakes_.take_due(now.monotonic)) touched_.insert(std::move(uid));
  do {
    while (!touched_.empty()) advance(pods_.at(touched_.extract(touched_.begin()).value()), now, actions);
    admit_applicants(now);
    if (!touched_.empty()) continue;
    for (const std::string& uid : launches_.admit(now.monotonic)) launch(touch(uid), actions);
    if (!shutdown_) continue;
    for (const std::string& uid : shutdown_->advance(now.monotonic)) {
      if (pods_.contains(uid)) touch(uid);
    }
  } while (!touched_.empty());

  std::ranges::move(std::exchange(pending_, {}), std::back_inserter(actions));
  std::erase_if(actions, [&](const Action& action) {
    return !pods_.contains(action.uid) && !std::holds_alternative<ForgetPod>(action.what) &&
           !std::holds_alternative<ClearVolumes>(action.what);
  });
  std::ranges::stable_sort(actions, {}, [](const Action& action) { return action.what.index(); });
  return actions;
}

std::optional<Instant> Node::next_wake() const {
  std::optional<Instant> wake = wakes_.next();
  keep_earliest(wake, launches_.next_wake());
  if (shutdown_) keep_earliest(wake, shutdown_->next_wake());
  return wake;
}

void Node::advance(Pod& pod, Moment now, Actions& actions) {
  if (!pod.gone) {
    if (open_ && !pod.retired) update_priority(pod, now);
    update_stop_order(pod, now);
    advance_withdrawal(pod, now, actions);
    update_hold(pod, now);
    if (open_) provide_address(pod);
    update_presence(pod);
  }
  PodOutlook outlook = decide(pod, {facts_, pod.assigned ? assigned_config_ : config_, network_}, now, actions);
  keep_earliest(outlook.wake, pursue_file_check(pod, now.monotonic, actions));
  wakes_.set(pod.uid, outlook.wake);
  if (outlook.needs_shim) launches_.request(pod.uid, pod.priority.value_or(0));
  if (!outlook.starting) launches_.withdraw(pod.uid);
  if (!pod.retry_at && pod.saved_revision == pod.revision && pod.shim != ShimState::kAwaited && !outlook.starting)
    pod.fault.reset();

  if (is_shutting_down() && shutdown_->includes(pod.uid)) {
    shutdown_->record(pod.uid, shutdown_traces(pod, shutdown_->report().began), !pod.may_have_processes());
  }
  update_occupancy(pod);
  record_timings(pod, now.monotonic);
  record_transitions(pod, now.wall);
  const bool over = pod.retired && !pod.gone && pod.shim == ShimState::kAbsent && pod.is_synced();
  if (over) {
    pod.gone = true;
    ++pod.revision;
  }
  clear_volumes(pod, actions);
  if (!applicants_.contains(pod.uid)) flush_changes(pod, actions);
  if (over) bury(pod);
}

void Node::flush_changes(Pod& pod, Actions& actions) const {
  for (Event& event : std::exchange(pod.unannounced, {})) actions.push_back({pod.uid, Announce{std::move(event)}});
  if (pod.requested_revision == pod.revision) return;
  // Ends that a full disk kept off the record go first, or a later agent would run those pods beside this one.
  for (const std::string& uid : pod.saved_revision == 0 ? unsaved_ : std::set<std::string>{})
    actions.push_back({uid, SavePod{}});
  pod.requested_revision = pod.revision;
  actions.push_back({pod.uid, SavePod{}});
}

void Node::record_timings(Pod& pod, Instant now) {
  // Containers start in order, so the last one to have a process is the last in the list.
  if (const auto& last = pod.containers.back().current; pod.starting_since && last && last->pid != 0)
    records_.starts.add(last->started_at - std::exchange(pod.starting_since, std::nullopt).value());
  if (pod.stopping_since && !pod.may_have_processes())
    records_.stops.add(now - std::exchange(pod.stopping_since, std::nullopt).value());
}

void Node::launch(Pod& pod, Actions& actions) const {
  // The root may have moved since the pod last ran.
  if (const auto cgroups = pod.cgroup_paths(facts_.cgroup_prefix); std::exchange(pod.cgroups, cgroups) != cgroups)
    ++pod.revision;
  pod.shim = ShimState::kAwaited;
  actions.push_back({pod.uid, LaunchShim{}});
}

std::map<manifests::ObjectKey, const Pod*> Node::visible_pods() const {
  std::map<manifests::ObjectKey, const Pod*> visible;
  for (const auto& [uid, pod] : pods_) {
    if (pod.retired && !pod.may_have_processes()) continue;
    const Pod*& chosen = visible[{"Pod", pod.spec.key.ns, pod.listed_name(facts_.name)}];
    if (chosen == nullptr || pod.retired) chosen = &pod;
  }
  return visible;
}

Pod& Node::touch(const std::string& uid) {
  touched_.insert(uid);
  return pods_.at(uid);
}

void Node::touch_all() {
  for (const auto& [uid, pod] : pods_) touched_.insert(uid);
}

}  // namespace podkeeper::agent
