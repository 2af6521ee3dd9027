#include "agent/cluster/reporter.h"

#include <sys/utsname.h>

#include "agent/lifecycle/pod_status.h"
#include "api/http/http.h"
#include "base/json_fields.h"

namespace podkeeper::agent {
namespace {

// Well within what the coordinator takes in one request. The rest goes in the next.
constexpr std::size_t kFullReport = 1U << 20U;
constexpr Duration kShortestSilence = 100ms;
// Within the time for which the coordinator keeps an idle connection.
constexpr Duration kLongestSilence = 20s;

json::value amounts(const Resources& resources, std::int64_t pods) {
  return {{"cpu", std::to_string(resources.cpu) + "m"},
          {"memory", std::to_string(resources.memory >> 10U) + "Ki"},
          {"ephemeral-storage", std::to_string(resources.disk >> 10U) + "Ki"},
          {"pods", std::to_string(pods)}};
}

json::value system_facts(const std::string& boot_id) {
  utsname names{};
  ::uname(&names);
  const std::string_view machine = names.machine;
  return {{"architecture", machine == "x86_64" ? "amd64" : (machine == "aarch64" ? "arm64" : machine)},
          {"bootID", boot_id},
          {"kernelVersion", std::string_view{names.release}},
          {"kubeletVersion", api::kKubernetesVersion},
          {"operatingSystem", "linux"}};
}

}  // namespace

void Reporter::notice(const api::Assignments& assignments) {
  if (assignments.cursor) heard_ = *assignments.cursor;
  if (assignments.is_whole) {
    renew_at_ = Instant{};
    deleted_.clear();
    listed_.clear();
    told_round_ = 0;
    told_events_until_.clear();
    told_conditions_.reset();
    for (const auto& [uid, pod] : node_.pods()) changed_.insert(uid);
  }
  for (const JsonView object : assignments.objects) {
    if (object["kind"].text() != "Pod" || object["metadata"]["deletionGracePeriodSeconds"].integer().value_or(0) == 0)
      continue;
    changed_.insert(*deleted_.insert(object["metadata"]["uid"].string()).first);
  }
}

void Reporter::notice(const Actions& actions) {
  for (const Action& action : actions) {
    if (std::holds_alternative<SavePod>(action.what) || std::holds_alternative<ForgetPod>(action.what))
      changed_.insert(action.uid);
  }
  // While no coordinator is there to be told, pods come and go.
  if (changed_.size() > 2 * node_.pods().size() + deleted_.size() + listed_.size())
    std::erase_if(changed_, [this](const std::string& uid) {
      return !node_.pods().contains(uid) && !deleted_.contains(uid) && !listed_.contains(uid);
    });
}

// A lease may be older than the coordinator's settings, and too short for them.
Duration Reporter::renewal_period(const api::ReportReply& receipt) const {
  Duration period = is_handing_over_ ? 0s : receipt.renew_within;
  for (const auto& [uid, pod] : node_.pods()) {
    if (pod.spec.lease && !pod.gone) period = std::min(period, (*pod.spec.lease - pod.spec.grace) / 3);
  }
  return std::clamp(period, kShortestSilence, kLongestSilence);
}

void Reporter::take_receipt(const api::ReportReply& receipt) {
  is_handing_over_ = receipt.is_handing_over;
  keep_earliest(renew_at_, sent_at_ + renewal_period(receipt));
  for (const std::string& uid : receipt.confirmed_pods) node_.confirm(uid, sent_since_boot_);
}

void Reporter::take_back(const api::NodeReport& report) {
  renew_at_ = Instant{};
  told_conditions_.reset();
  for (const api::PodReport& pod : report.pods) {
    changed_.insert(pod.uid);
    told_events_until_.erase(pod.uid);
    if (pod.gone) deleted_.insert(pod.uid);
  }
}

// Pressure is told only if it keeps pods out.
Reporter::Conditions Reporter::conditions() const {
  return {!node_.is_shutting_down(), node_.pressure().on_memory(),
          node_.pressure().on_disk() && !node_.facts().settings.eviction.only_if_it_helps, node_.host_revision()};
}

json::value Reporter::node_status() const {
  const NodeFacts& facts = node_.facts();
  const auto [ready, short_of_memory, short_of_disk, revision] = conditions();
  const auto condition = [](const char* type, bool holds, const char* reason) {
    return json::value{{"type", type}, {"status", holds ? "True" : "False"}, {"reason", reason}};
  };
  const auto address = [](const char* type, const std::string& text) {
    return json::value{{"type", type}, {"address", text}};
  };
  return {{"capacity", amounts(facts.capacity, facts.settings.max_pods)},
          {"allocatable", amounts(facts.allocatable(), facts.settings.max_pods)},
          {"addresses", json::array{address("InternalIP", facts.address), address("Hostname", facts.host_name)}},
          {"nodeInfo", system_facts(facts.boot_id)},
          {"conditions",
           json::array{condition("MemoryPressure", short_of_memory, short_of_memory ? "ShortOfMemory" : "HasMemory"),
                       condition("DiskPressure", short_of_disk, short_of_disk ? "ShortOfDisk" : "HasDisk"),
                       condition("Ready", ready, ready ? "AgentReady" : api::kShutdownReason)}}};
}

// Told that a pod has ended, the coordinator may start it elsewhere. So no later agent here must be able to think that
// it has not, unless the disk leaves no choice; a movable pod is then still kept from starting by its confirmation.
bool Reporter::may_tell(const Pod& pod) {
  if (!pod.assigned || (!pod.gone && !manifests::is_final_phase(pod_phase(pod)))) return true;
  if (pod.may_have_processes() || !pod.is_synced()) return false;
  if (!pod.retired && !pod.completed_for_good()) node_.make_final(pod.uid);
  return pod.is_saved_or_unsavable();
}

api::PodReport Reporter::report_on(const Pod& pod) {
  json::value document = pod_document(pod, node_.facts().name, node_.facts().address);
  api::PodReport report{.uid = pod.uid, .status = std::move(document.as_object()["status"]), .gone = pod.gone};
  WallTime& told_until = told_events_until_[pod.uid];
  std::ranges::copy_if(pod.events, std::back_inserter(report.events),
                       [&](const Event& event) { return event.time > told_until; });
  if (!report.events.empty()) told_until = std::ranges::max(report.events, {}, &Event::time).time;
  if (pod.assigned) return report;
  object_at(object_at(document, "metadata"), "annotations")[api::kFileAnnotation] = repair_utf8(pod.file);
  report.manifest = std::move(document);
  return report;
}

// All but that it has ended.
api::PodReport Reporter::report_on_sync(const Pod& pod) {
  api::PodReport report = report_on(pod);
  json::object& status = report.status.as_object();
  status["phase"] = "Running";
  status["reason"] = api::kUnsyncedReason;
  status["message"] = repair_utf8(pod.sync_trouble);
  return report;
}

std::optional<api::NodeReport> Reporter::take(Instant now, Duration since_boot) {
  const bool renewal = renew_at_ && *renew_at_ <= now;
  if (!renewal && !has_news()) return std::nullopt;
  const NodeFacts& facts = node_.facts();
  api::NodeReport report;
  if (told_conditions_ != conditions() || node_.is_shutting_down())
    report = {node_status(), facts.state.claimed_volumes(), facts.settings.shared_volume_root};
  const auto listed_before = std::exchange(listed_, {});
  for (const auto& [key, pod] : node_.visible_pods()) {
    if (pod->assigned) continue;
    report.own_pods.push_back(*listed_.insert(pod->uid).first);
    if (!listed_before.contains(pod->uid)) changed_.insert(pod->uid);
  }
  // A probe that keeps failing adds to its event's count, which is no change to the pod.
  for (const auto& [uid, until] : renewal ? told_events_until_ : decltype(told_events_until_){}) {
    const auto pod = node_.pods().find(uid);
    if (pod != node_.pods().end() && !pod->second.events.empty() && pod->second.events.back().time > until)
      changed_.insert(uid);
  }

  std::size_t size = 0;
  std::erase_if(changed_, [&](const std::string& uid) {
    const auto found = node_.pods().find(uid);
    if (found == node_.pods().end()) {
      told_events_until_.erase(uid);
      if (deleted_.erase(uid) > 0) report.pods.push_back({.uid = uid, .gone = true});
      return true;
    }
    const Pod& pod = found->second;
    if (!pod.assigned && !listed_.contains(uid)) return true;
    if (size > kFullReport) return false;
    if (!may_tell(pod)) {
      if (!pod.sync_trouble.empty() && pod.events.back().time > told_events_until_[uid])
        report.pods.push_back(report_on_sync(pod));
      return false;
    }
    if (pod.gone) deleted_.erase(uid);
    const std::size_t added = to_text(to_json(report.pods.emplace_back(report_on(pod)))).size();
    // One huge manifest must not cost the node its voice.
    if (added > 2 * kFullReport) {
      report.pods.pop_back();
      node_.note_too_large(uid);
    }
    size += added;
    return true;
  });
  const bool is_new = std::exchange(told_conditions_, conditions()) != conditions() || listed_ != listed_before ||
                      !report.pods.empty() || has_network_news();
  if (!renewal && !is_new) return std::nullopt;
  if (renewal) renew_at_.reset();
  sent_at_ = now;
  sent_since_boot_ = since_boot;
  report.movable_pods = node_.ask_for_confirmation();
  std::ranges::copy_if(report.movable_pods, std::back_inserter(report.unconfirmed_pods),
                       [this](const std::string& uid) { return !node_.pods().at(uid).is_confirmed; });
  report.heard = heard_;
  report.round = told_round_ = std::max(told_round_, node_.followed_round());
  told_withdrawing_ = node_.pods_leaving_services();
  report.pods_leaving_services.assign(told_withdrawing_.begin(), told_withdrawing_.end());
  return report;
}

}  // namespace podkeeper::agent
