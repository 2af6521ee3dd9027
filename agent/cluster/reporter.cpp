#include "agent/cluster/reporter.h"

#include "agent/lifecycle/pod_status.h"
#include "api/http/http.h"
#include "base/json_fields.h"

namespace podkeeper::agent {
namespace {

// The size at which a report is full: well within the coordinator's limit. The rest goes in the next report.
constexpr std::size_t kFullReport = 1U << 20U;
constexpr Duration kShortestRenewal = 100ms;
// This is less than the time for which the coordinator keeps an idle connection.
constexpr Duration kLongestRenewal = 20s;

json::value amounts(const Resources& resources, std::int64_t pods) {
  return {{"cpu", std::to_string(resources.cpu) + "m"},
          {"memory", std::to_string(resources.memory >> 10U) + "Ki"},
          {"ephemeral-storage", std::to_string(resources.disk >> 10U) + "Ki"},
          {"pods", std::to_string(pods)}};
}

json::value node_info(const NodeFacts& facts) {
  const SystemInfo& system = facts.system;
  return {{"architecture", system.architecture},
          {"bootID", facts.boot_id},
          {"containerRuntimeVersion", "podkeeper://" + system.release},
          {"hostImages", to_json(facts.settings.host_images.keys())},
          {"kernelVersion", system.kernel},
          {"kubeProxyVersion", ""},
          {"kubeletVersion", api::kKubernetesVersion},
          {"machineID", system.machine_id},
          {"operatingSystem", "linux"},
          {"osImage", system.distribution},
          {"systemUUID", system.system_uuid}};
}

}  // namespace

void Reporter::notice(const api::Assignments& assignments) {
  if (assignments.cursor) cursor_ = *assignments.cursor;
  if (assignments.tasks || assignments.is_whole) {
    const auto tasks = assignments.tasks.value_or(std::vector<api::Task>{});
    std::erase_if(tasks_,
                  [&](const auto& entry) { return std::ranges::count(tasks, entry.first, &api::Task::id) == 0; });
  }
  if (assignments.is_whole) {
    for (const auto& [id, task] : tasks_) changed_tasks_.insert(id);
    renew_at_ = Instant{};
    deleted_.clear();
    listed_.clear();
    reported_round_ = 0;
    reported_events_until_.clear();
    reported_conditions_.reset();
    for (const auto& [uid, pod] : node_.pods()) changed_.insert(uid);
  }
  for (const JsonView object : assignments.objects) {
    const PodView pod{object};
    if (!ObjectKey::of(object).traits().is_pod() || pod.deletion_grace_seconds().value_or(0) == 0) continue;
    changed_.insert(*deleted_.emplace(pod.uid()).first);
  }
}

void Reporter::notice(const Actions& actions) {
  for (const Action& action : actions) {
    if (std::holds_alternative<SavePod>(action.what) || std::holds_alternative<ForgetPod>(action.what))
      changed_.insert(action.uid);
  }
  // Without a coordinator the set would grow for ever, as pods come and go.
  if (changed_.size() > 2 * node_.pods().size() + deleted_.size() + listed_.size())
    std::erase_if(changed_, [this](const std::string& uid) {
      return !node_.pods().contains(uid) && !deleted_.contains(uid) && !listed_.contains(uid);
    });
}

void Reporter::notice(const api::TaskReport& report) {
  tasks_[report.id] = report;
  changed_tasks_.insert(report.id);
}

void Reporter::set_health(api::NodeHealth health) {
  if (health_ != health) ++health_revision_;
  health_ = std::move(health);
}

// A lease may be older than the coordinator's settings, and too short for them.
Duration Reporter::renewal_period(const api::ReportReply& reply) const {
  Duration period = is_handing_over_ ? 0s : reply.renew_within;
  for (const auto& [uid, pod] : node_.pods()) {
    if (pod.spec.lease && !pod.is_gone()) period = std::min(period, (*pod.spec.lease - pod.spec.grace) / 3);
  }
  return std::clamp(period, kShortestRenewal, kLongestRenewal);
}

void Reporter::take_reply(const api::ReportReply& reply) {
  is_handing_over_ = reply.is_handing_over;
  node_.start_order().report_answered(sent_at_);
  keep_earliest(renew_at_, sent_at_ + renewal_period(reply));
  for (const std::string& uid : reply.confirmed_pods) node_.assigned().confirm(uid, sent_since_boot_);
}

void Reporter::requeue(const api::NodeReport& report) {
  renew_at_ = Instant{};
  reported_conditions_.reset();
  for (const api::TaskReport& task : report.tasks) changed_tasks_.insert(task.id);
  for (const api::PodReport& pod : report.pods) {
    changed_.insert(pod.uid);
    reported_events_until_.erase(pod.uid);
    if (pod.gone) deleted_.insert(pod.uid);
  }
}

// Pressure is reported only if it keeps pods out.
Reporter::Conditions Reporter::conditions() const {
  return {!node_.shutdown().is_under_way(),
          node_.evictor().pressure().on_memory(),
          node_.evictor().pressure().on_disk() && !node_.facts().settings.eviction.only_if_it_helps,
          node_.host_revision() + health_revision_,
          node_.network().view().public_key(),
          node_.network().view().balanced_ports()};
}

json::value Reporter::node_status() const {
  const NodeFacts& facts = node_.facts();
  const auto [ready, short_of_memory, short_of_disk, revision, key, ports] = conditions();
  const auto condition = [](const char* type, bool holds, const char* reason) {
    return json::value{{"type", type}, {"status", holds ? "True" : "False"}, {"reason", reason}};
  };
  const auto address = [](const char* type, const std::string& text) {
    return json::value{{"type", type}, {"address", text}};
  };
  return {{"capacity", amounts(facts.capacity, facts.settings.max_pods)},
          {"allocatable", amounts(facts.allocatable(), facts.settings.max_pods)},
          {"addresses", json::array{address("InternalIP", facts.address), address("Hostname", facts.host_name)}},
          {"nodeInfo", node_info(facts)},
          {"conditions",
           json::array{condition("MemoryPressure", short_of_memory, short_of_memory ? "ShortOfMemory" : "HasMemory"),
                       condition("DiskPressure", short_of_disk, short_of_disk ? "ShortOfDisk" : "HasDisk"),
                       condition("Ready", ready, ready ? "AgentReady" : api::kShutdownReason)}}};
}

// A pod's end is reported only once it is on disk, because the coordinator may then start the pod elsewhere, and a
// later agent here must not run it again. If the disk is full, a movable pod is still kept from starting until it is
// confirmed.
bool Reporter::may_report(const Pod& pod) {
  if (!pod.is_assigned() || (!pod.is_gone() && !manifests::is_final_phase(pod_phase(pod)))) return true;
  if (pod.may_have_processes() || !pod.is_synced()) return false;
  if (!pod.is_retired() && !pod.completed_for_good()) node_.assigned().make_final(pod.uid());
  return pod.is_saved_or_unsavable();
}

api::PodReport Reporter::report_on(const Pod& pod) {
  json::value document = pod_document(pod, node_.facts().name, node_.facts().address);
  api::PodReport report{.uid = pod.uid(), .status = std::move(document.as_object()["status"]), .gone = pod.is_gone()};
  WallTime& reported_until = reported_events_until_[pod.uid()];
  std::ranges::copy_if(pod.record().events, std::back_inserter(report.events),
                       [&](const Event& event) { return event.time > reported_until; });
  if (!report.events.empty()) reported_until = std::ranges::max(report.events, {}, &Event::time).time;
  if (pod.is_assigned()) return report;
  object_at(object_at(document, "metadata"), "annotations")[api::kFileAnnotation] = repair_utf8(pod.record().file);
  report.manifest = std::move(document);
  return report;
}

// The report on a pod whose volumes fail to sync, which does not say that the pod has ended.
api::PodReport Reporter::report_on_sync(const Pod& pod) {
  api::PodReport report = report_on(pod);
  json::object& status = report.status.as_object();
  status["phase"] = "Running";
  status["reason"] = api::kUnsyncedReason;
  status["message"] = repair_utf8(pod.live.sync_error);
  return report;
}

std::optional<api::NodeReport> Reporter::take(Instant now, Duration since_boot) {
  const bool renewal = renew_at_ && *renew_at_ <= now;
  if (!renewal && !has_changes()) return std::nullopt;
  const NodeFacts& facts = node_.facts();
  api::NodeReport report;
  if (reported_conditions_ != conditions() || node_.shutdown().is_under_way()) {
    report = {node_status(), facts.state.claimed_volumes(), facts.settings.shared_volume_root,
              node_.network().view().public_key()};
    report.balanced_ports = node_.network().view().balanced_ports();
    report.health = health_;
  }
  for (const std::string& id : std::exchange(changed_tasks_, {})) {
    if (tasks_.contains(id)) report.tasks.push_back(tasks_.at(id));
  }
  const auto listed_before = std::exchange(listed_, {});
  for (const auto& [key, pod] : node_.pods().visible(/*with_assigned=*/false)) {
    report.own_pods.push_back(*listed_.insert(pod->uid()).first);
    if (!listed_before.contains(pod->uid())) changed_.insert(pod->uid());
  }
  // A probe that keeps failing adds to its event's count, which is no change to the pod.
  for (const auto& [uid, until] : renewal ? reported_events_until_ : decltype(reported_events_until_){}) {
    if (!node_.pods().contains(uid)) continue;
    const std::vector<Event>& events = node_.pods().at(uid).record().events;
    if (!events.empty() && events.back().time > until) changed_.insert(uid);
  }

  std::size_t size = 0;
  std::erase_if(changed_, [&](const std::string& uid) {
    if (!node_.pods().contains(uid)) {
      reported_events_until_.erase(uid);
      if (deleted_.erase(uid) > 0) report.pods.push_back({.uid = uid, .gone = true});
      return true;
    }
    const Pod& pod = node_.pods().at(uid);
    if (!pod.is_assigned() && !listed_.contains(uid)) return true;
    if (size > kFullReport) return false;
    if (!may_report(pod)) {
      if (!pod.live.sync_error.empty() && pod.record().events.back().time > reported_events_until_[uid])
        report.pods.push_back(report_on_sync(pod));
      return false;
    }
    if (pod.is_gone()) deleted_.erase(uid);
    const std::size_t added = to_text(to_json(report.pods.emplace_back(report_on(pod)))).size();
    // One huge manifest must not get the node's whole report refused.
    if (added > 2 * kFullReport) {
      report.pods.pop_back();
      node_.report_too_large(uid);
    }
    size += added;
    return true;
  });
  const bool is_new = std::exchange(reported_conditions_, conditions()) != conditions() || listed_ != listed_before ||
                      !report.pods.empty() || !report.tasks.empty() || has_network_changes();
  if (!renewal && !is_new) return std::nullopt;
  if (renewal) renew_at_.reset();
  sent_at_ = now;
  sent_since_boot_ = since_boot;
  report.movable_pods = node_.assigned().ask_for_confirmation();
  std::ranges::copy_if(report.movable_pods, std::back_inserter(report.unconfirmed_pods),
                       [this](const std::string& uid) { return !node_.pods().at(uid).record().is_confirmed; });
  report.cursor = cursor_;
  report.round = reported_round_ = std::max(reported_round_, node_.network().followed_round());
  reported_leaving_ = node_.removals().waiting();
  report.pods_leaving_services.assign(reported_leaving_.begin(), reported_leaving_.end());
  return report;
}

}  // namespace podkeeper::agent
