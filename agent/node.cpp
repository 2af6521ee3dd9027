#include "agent/node.h"

#include <fmt/core.h>

#include "agent/pod_history.h"
#include "agent/pod_lifecycle.h"
#include "agent/shutdown_member.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kRetryDelay = 2s;
// So that the logs and hook output of a removed pod can still be read.
constexpr std::size_t kGonePodsKept = 10;

void flush_changes(Pod& pod, Actions& actions) {
  for (Event& event : std::exchange(pod.unannounced, {})) actions.push_back({pod.uid, Announce{std::move(event)}});
  if (pod.requested_revision == pod.revision) return;
  pod.requested_revision = pod.revision;
  actions.push_back({pod.uid, SavePod{}});
}

std::vector<std::string> cgroups_for(const Pod& pod, const std::string& prefix) {
  std::vector<std::string> paths;
  for (const ContainerSpec& container : pod.spec.containers) {
    if (!prefix.empty()) paths.push_back(fmt::format("{}{}.{}", prefix, pod.uid, container.name));
  }
  return paths;
}

}  // namespace

void Node::restore(Pod stored, Moment now) {
  const std::string uid = stored.uid;
  pods_[uid] = std::move(stored);
  Pod& pod = touch(uid);
  pod.derive_spec();
  pod.saved_revision = pod.requested_revision = pod.revision;
  if (pod.gone) {
    gone_.insert(uid);
    return;
  }
  if (std::exchange(pod.boot_id, options_.boot_id) != options_.boot_id) observe_reboot(pod, now);
  // Even after a reboot: an agent before this one may have launched a shim and died before it wrote that down.
  pod.shim = ShimState::kAwaited;
  adoptions_.push_back(uid);
  if (pod.admitted) occupying_.insert(uid);
  if (pod.retired) {
    retiring_.insert(uid);
    return;
  }
  unreconciled_.try_emplace(pod.spec.key);
  const auto [entry, is_only] = current_.emplace(pod.spec.key, uid);
  if (is_only) return;
  Pod& twin = pods_.at(entry->second);
  const bool twin_is_older = twin.created < pod.created;
  retire(twin_is_older ? twin : pod, now);
  current_[pod.spec.key] = twin_is_older ? uid : twin.uid;
}

void Node::restore(shutdown::Report report) {
  if (report.boot_id != options_.boot_id) return;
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

void Node::open() {
  open_ = true;
  touch_all();
}

void Node::declare(const manifests::ObjectKey& key, std::optional<Declaration> declaration) {
  if (key.kind == "Pod") {
    unreconciled_[key] = std::move(declaration);
  } else if (key.kind == "PriorityClass") {
    classes_.set(key.name, declaration ? JsonView{declaration->object.document} : JsonView{});
    classes_changed_ = true;
  }
}

void Node::shim_reported(const std::string& uid, const std::vector<runtime::RunStatus>& runs, Moment now) {
  Pod& pod = touch(uid);
  if (pod.shim == ShimState::kAwaited) observe_shim_found(pod, runs, options_.settings.longest_back_off, now);
  // The agent that admitted it died before it wrote that down.
  if (!pod.admitted && !runs.empty()) admit(pod, now);
  for (const runtime::RunStatus& run : runs) observe_run(pod, run, options_.settings.longest_back_off, now);
}

void Node::shim_leaving(const std::string& uid) { touch(uid).shim = ShimState::kLeaving; }

void Node::shim_gone(const std::string& uid, Moment now) {
  Pod& pod = touch(uid);
  if (pod.shim == ShimState::kAwaited && open_)
    set_fault(pod, "FailedCreatePodSandBox", {"the shim exited at once"}, now);
  observe_shim_gone(pod, options_.settings.longest_back_off, now);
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
  if (!result) set_fault(pod, "FailedSave", result.error(), now);
}

void Node::set_fault(Pod& pod, const char* reason, const Error& error, Moment now) {
  if (!pod.retry_at) pod.retry_at = now.monotonic + kRetryDelay;
  if (const Hold fault{reason, error.message}; std::exchange(pod.fault, fault) != fault) {
    pod.note({now.wall, true, reason, error.message});
  }
}

shutdown::Plan Node::plan_shutdown() const {
  std::vector<shutdown::Member> members;
  for (const auto& [uid, pod] : pods_) {
    if (pod.may_have_processes()) members.push_back(shutdown_member(pod));
  }
  return shutdown::make_plan(options_.settings.shutdown, std::move(members));
}

void Node::begin_shutdown(shutdown::Cause cause, Moment now) {
  if (is_shutting_down()) return;
  shutdown_.emplace(shutdown::Report{cause, options_.boot_id, now.monotonic, now.wall, plan_shutdown()});
  touch_all();
}

void Node::cancel_shutdown(Instant now) {
  if (!shutdown_ || shutdown_->report().cancelled) return;
  shutdown_->cancel(now);
  touch_all();
}

Actions Node::step(Moment now) {
  Actions actions;
  for (std::string& uid : std::exchange(adoptions_, {})) actions.push_back({std::move(uid), AdoptShim{}});
  if (open_) reconcile(now);
  for (const std::string& uid : wakes_.take_due(now.monotonic)) touch(uid);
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

  std::erase_if(actions, [&](const Action& action) {
    return !pods_.contains(action.uid) && !std::holds_alternative<ForgetPod>(action.what);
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

void Node::reconcile(Moment now) {
  if (std::exchange(classes_changed_, false)) {
    touch_all();
    unreconciled_.merge(unstartable_);
  }
  auto changes = std::exchange(unreconciled_, {});
  for (auto& [key, declaration] : changes) {
    unstartable_.erase(key);
    const auto found = current_.find(key);
    if (found == current_.end()) continue;
    Pod& pod = touch(found->second);
    if (!declaration || declaration->object.document != pod.manifest.document) {
      if (declaration && keeps_running(pod, *declaration, now)) {
        unstartable_[key] = declaration;
      } else {
        retire(pod, now);
      }
    } else if (pod.manifest != declaration->object || pod.file != declaration->file) {
      pod.manifest = declaration->object;
      pod.file = declaration->file;
      ++pod.revision;
    }
  }
  for (const auto& [key, declaration] : changes) {
    if (declaration && !current_.contains(key)) create(*declaration, now);
  }
  for (const auto& [key, declaration] : changes) {
    if (declaration) find_predecessors(pods_.at(current_.at(key)));
  }
}

void Node::create(const Declaration& declaration, Moment now) {
  Pod pod{.uid = options_.new_uid(),
          .manifest = declaration.object,
          .file = declaration.file,
          .boot_id = options_.boot_id,
          .created = now.wall};
  pod.derive_spec();
  pod.cgroups = cgroups_for(pod, options_.cgroup_prefix);
  const std::string uid = current_[pod.spec.key] = pod.uid;
  pods_[uid] = std::move(pod);
  touch(uid);
}

// A pod is not given up for a version that could not start, whether through a slip or for want of its class.
bool Node::keeps_running(Pod& pod, const Declaration& successor, Moment now) const {
  if (!pod.admitted || (pod.completed() && !pod.stop)) return false;
  Pod trial{.manifest = successor.object, .file = successor.file};
  trial.derive_spec();
  trial.priority = classes_.priority_of(trial.spec);
  const auto hold = find_hold(trial, classes_, {});
  if (hold)
    pod.note(
        {now.wall, true, "NotReplaced", "This version stays, since the edited one cannot start: " + hold->message});
  return hold.has_value();
}

void Node::retire(Pod& pod, Moment now) {
  pod.retired = now.wall;
  ++pod.revision;
  current_.erase(pod.spec.key);
  retiring_.insert(pod.uid);
}

// An edit that renames a pod replaces it too, and the old one still holds its ports and files.
void Node::find_predecessors(Pod& pod) const {
  if (pod.admitted) return;
  pod.predecessors.clear();
  for (const std::string& uid : retiring_) {
    const Pod& old = pods_.at(uid);
    if (old.spec.key == pod.spec.key || (old.file == pod.file && !current_.contains(old.spec.key)))
      pod.predecessors.push_back(uid);
  }
  pod.is_replacement = !pod.predecessors.empty();
}

// A pod follows changes to its class without a restart, and keeps its priority if the class goes.
void Node::update_priority(Pod& pod, Moment now) const {
  const auto priority = classes_.priority_of(pod.spec, pod.admitted ? pod.priority : std::nullopt);
  if (priority == pod.priority) return;
  pod.priority = priority;
  ++pod.revision;
  if (priority && pod.admitted)
    pod.note({now.wall, false, "PriorityChanged", fmt::format("Priority is now {}", *priority)});
  if (priority && pod.spec.priority && pod.spec.priority != priority) {
    pod.note({now.wall, true, "PriorityIgnored",
              fmt::format("spec.priority differs from the PriorityClass, whose {} counts", *priority)});
  }
}

void Node::advance(Pod& pod, Moment now, Actions& actions) {
  if (!pod.gone) {
    if (open_ && !pod.retired) update_priority(pod, now);
    update_stop_order(pod, now);
    update_hold(pod, now);
  }
  const PodOutlook outlook = decide(pod, now.monotonic, actions);
  wakes_.set(pod.uid, outlook.wake);
  if (outlook.needs_shim) launches_.request(pod.uid, pod.priority.value_or(0));
  if (!outlook.starting) launches_.withdraw(pod.uid);
  if (!pod.retry_at && pod.saved_revision == pod.revision && pod.shim != ShimState::kAwaited && !outlook.starting)
    pod.fault.reset();

  if (is_shutting_down() && shutdown_->includes(pod.uid)) {
    shutdown_->record(pod.uid, shutdown_traces(pod, shutdown_->report().began), !pod.may_have_processes());
  }
  const bool vacated = pod.retired ? !pod.may_have_processes() : pod.completed();
  if (pod.admitted && !vacated) occupying_.insert(pod.uid);
  if (vacated && occupying_.erase(pod.uid) > 0) touched_.insert(held_.begin(), held_.end());
  const bool over = pod.retired && !pod.gone && pod.shim == ShimState::kAbsent;
  if (over) {
    pod.gone = true;
    ++pod.revision;
  }
  if (!applicants_.contains(pod.uid)) flush_changes(pod, actions);
  if (over) bury(pod, actions);
}

void Node::update_stop_order(Pod& pod, Moment now) const {
  const auto begin = [&](StopOrder order, std::string_view why) {
    pod.stop = order;
    ++pod.revision;
    if (!std::ranges::any_of(pod.containers, &ContainerState::alive)) return;
    pod.note({now.wall, false, "Killing", fmt::format("Stopping the pod: {}", why)});
  };
  if (!is_shutting_down()) {
    const auto successor = current_.find(pod.spec.key);
    const bool replaced = successor != current_.end();
    // On a full disk the successor cannot be recorded, and so could not start.
    const bool too_soon = replaced && pods_.at(successor->second).saved_revision == 0 && occupying_.contains(pod.uid) &&
                          pod.may_have_processes();
    if (pod.retired && !pod.stop && !too_soon) {
      begin({now.monotonic}, replaced ? "its manifest has changed" : "its manifest has been removed");
    }
    if (!pod.retired && pod.stop && !pod.may_have_processes()) revive(pod);
    return;
  }
  // A pod keeps its place in the order even if its manifest is removed meanwhile.
  std::optional<shutdown::Turn> turn;
  if (shutdown_->includes(pod.uid)) {
    turn = shutdown_->turn_of(pod.uid);
  } else if (pod.admitted && !pod.stop && !pod.completed()) {
    turn = {now.monotonic, now.monotonic + pod.spec.grace};
  }
  if (turn && !pod.stop) {
    begin({turn->began, turn->deadline}, "the node is shutting down");
  } else if (turn && turn->deadline < pod.stop->node_deadline.value_or(Instant::max())) {
    pod.stop->node_deadline = turn->deadline;
    ++pod.revision;
  }
}

NodeCondition Node::condition_for(const Pod& pod) const {
  NodeCondition condition{.shutting_down = is_shutting_down()};
  if (pod.admitted) return condition;
  condition.predecessor_running = !pod.predecessors.empty();
  condition.full = std::ssize(occupying_) >= options_.settings.max_pods;
  if (pod.spec.host_ports.empty()) return condition;
  for (const std::string& uid : occupying_) {
    if (condition.port_clash.empty()) condition.port_clash = find_port_clash(pod.spec, pods_.at(uid).spec);
  }
  return condition;
}

void Node::update_hold(Pod& pod, Moment now) {
  std::erase_if(pod.predecessors, [&](const std::string& uid) { return !occupying_.contains(uid); });
  // Their stops may be waiting for this pod's record.
  touched_.insert(pod.predecessors.begin(), pod.predecessors.end());
  held_.erase(pod.uid);
  applicants_.erase(pod.uid);
  if (pod.retired) return;

  std::optional<Hold> hold =
      open_ ? find_hold(pod, classes_, condition_for(pod)) : Hold{"ContainerCreating", "The agent is starting"};
  if (hold && hold != pod.hold && open_ && !pod.admitted) {
    pod.note({now.wall, hold->reason != "AwaitingPredecessor", hold->reason, hold->message});
  }
  pod.hold = std::move(hold);
  if (!pod.admitted) (pod.hold ? held_ : applicants_).insert(pod.uid);
}

// Where there is no room for all, an edited pod keeps its place, and the rest goes by priority and then by age.
void Node::admit_applicants(Moment now) {
  std::vector<Pod*> applicants;
  for (const std::string& uid : std::exchange(applicants_, {})) applicants.push_back(&touch(uid));
  std::ranges::sort(applicants, {}, [](const Pod* pod) {
    return std::tuple{!pod->is_replacement, -pod->priority.value_or(0), pod->created, pod->spec.key.name};
  });
  for (Pod* pod : applicants) {
    if (!find_hold(*pod, classes_, condition_for(*pod))) admit(*pod, now);
  }
}

void Node::admit(Pod& pod, Moment now) {
  pod.admitted = now.wall;
  ++pod.revision;
  occupying_.insert(pod.uid);
  for (const ContainerSpec& container : pod.spec.containers) {
    const auto warn = [&](std::string_view controller) {
      pod.note(
          {now.wall, true, "LimitNotEnforced",
           fmt::format("The {0} setting of container {1} is not enforced: there is no cgroup v2 {0} controller to use",
                       controller, container.name)});
    };
    if (container.uses_cpu_controller && !options_.enforces_cpu) warn("cpu");
    if (container.uses_memory_controller && !options_.enforces_memory) warn("memory");
  }
}

void Node::launch(Pod& pod, Actions& actions) const {
  // The root may have moved since the pod last ran.
  if (const auto cgroups = cgroups_for(pod, options_.cgroup_prefix); std::exchange(pod.cgroups, cgroups) != cgroups)
    ++pod.revision;
  pod.shim = ShimState::kAwaited;
  actions.push_back({pod.uid, LaunchShim{}});
}

void Node::bury(Pod& pod, Actions& actions) {
  retiring_.erase(pod.uid);
  gone_.insert(pod.uid);
  const auto forget = [&](std::string uid) {
    gone_.erase(uid);
    touched_.erase(uid);
    wakes_.set(uid, std::nullopt);
    pods_.erase(uid);
    actions.push_back({std::move(uid), ForgetPod{}});
  };
  if (!pod.admitted) return forget(pod.uid);
  const auto namesake = std::ranges::find_if(
      gone_, [&](const std::string& uid) { return uid != pod.uid && pods_.at(uid).spec.key == pod.spec.key; });
  if (namesake != gone_.end()) forget(*namesake);
  if (gone_.size() > kGonePodsKept)
    forget(std::ranges::min(gone_, {}, [&](const std::string& uid) { return pods_.at(uid).retired; }));
}

Pod& Node::touch(const std::string& uid) {
  touched_.insert(uid);
  return pods_.at(uid);
}

void Node::touch_all() {
  for (const auto& [uid, pod] : pods_) touched_.insert(uid);
}

}  // namespace podkeeper::agent
