// The part of Node that follows the coordinator's word.
#include "agent/node/node.h"

namespace podkeeper::agent {
namespace {

// As for the kubelet: a forced deletion has freed the pod's name, so its processes get the least time there is.
constexpr Duration kForcedGrace = 1s;

// The rest would be the same on any node, and the pod waits for them here.
bool is_about_this_node(std::string_view reason) {
  return reason.starts_with("OutOf") || reason.ends_with("Pressure") || reason == "NodePorts" ||
         reason == api::kShutdownReason;
}
// For how long after the coordinator is heard again its sets may still be replacing the pods that a shutdown stopped.
constexpr Duration kSuccessorsTime = 10min;

}  // namespace

void Node::assign(const api::Assignments& assignments, Moment now) {
  is_in_touch_ = true;
  last_heard_ = now.monotonic;
  if (!successors_due_) successors_due_ = now.monotonic + kSuccessorsTime;
  if (assignments.network) {
    take_network(*assignments.network, assignments.is_whole);
    take_word_on_withdrawals(*assignments.network, now);
  }
  std::set<std::string_view> named;
  std::vector<std::string> new_uids;
  for (const JsonView object : assignments.objects) {
    const std::string_view uid = *named.insert(object["metadata"]["uid"].text()).first;
    if (!pods_.contains(std::string{uid})) new_uids.emplace_back(uid);
  }
  const std::set<manifests::ObjectKey> removed{assignments.removed.begin(), assignments.removed.end()};
  for (const auto& [uid, pod] : pods_) {
    if (!pod.assigned || named.contains(uid)) continue;
    if (assignments.is_whole) dismiss(uid, std::nullopt, now);
    if (removed.contains(pod.spec.key)) dismiss(uid, kForcedGrace, now);
  }

  if (assignments.is_whole) assigned_config_ = {};
  bool has_new_config =
      assignments.is_whole || std::ranges::any_of(removed, [](const auto& key) { return key.kind != "Pod"; });
  for (const manifests::ObjectKey& key : removed) assigned_config_.set(key, {});
  for (const JsonView object : assignments.objects) {
    const auto key = manifests::ObjectKey::of(object);
    key.kind == "Pod" ? take_assigned_pod(object, now) : assigned_config_.set(key, object);
    has_new_config = has_new_config || key.kind != "Pod";
  }
  // Only now, since a pod may come before the removal of the one that it replaces.
  for (const std::string& uid : new_uids) {
    if (pods_.contains(uid)) find_predecessors(pods_.at(uid));
  }
  for (auto& [uid, pod] : pods_) {
    if (has_new_config && pod.assigned && !pod.retired) touch(uid).volumes_behind = pod.spec.has_volumes;
  }
}

void Node::take_assigned_pod(JsonView document, Moment now) {
  const std::string uid = document["metadata"]["uid"].string();
  const bool is_finished = manifests::is_final_phase(document["status"]["phase"].text());
  const auto grace = document["metadata"]["deletionGracePeriodSeconds"].integer();
  manifests::Object manifest = check_object(document.value(), *manifests::find_kind("Pod"));
  // A later release's coordinator may let through what this agent cannot honour.
  for (manifests::Diagnostic& finding : manifest.warnings)
    finding.severity = std::min(finding.severity, manifests::Severity::kRefusal);

  if (!pods_.contains(uid)) {
    if (!grace && !is_finished) add({.uid = uid, .manifest = std::move(manifest), .assigned = true}, now);
    return;
  }
  Pod& pod = touch(uid);
  // Its labels and annotations may change, and be shown in its volumes.
  if (pod.manifest != manifest) {
    pod.manifest = std::move(manifest);
    pod.volumes_behind = pod.spec.has_volumes;
    ++pod.revision;
  }
  if (grace) dismiss(uid, std::max(clamped_seconds(*grace), kForcedGrace), now);
  if (is_finished && !pod.completed_for_good()) dismiss(uid, std::nullopt, now);
}

// A later word can only shorten the grace.
void Node::dismiss(const std::string& uid, std::optional<Duration> grace, Moment now) {
  Pod& pod = pods_.at(uid);
  if (pod.gone) return;
  touch(uid);
  const bool is_first = !pod.retired;
  if (is_first) retire(pod, now);
  if (!grace || (!is_first && *grace >= pod.removal_grace.value_or(pod.spec.grace))) return;
  pod.removal_grace = grace;
  if (pod.stop) pod.stop->grace = std::min(*grace, pod.stop->grace.value_or(pod.spec.grace));
  ++pod.revision;
}

// The coordinator has one pod of a name at a time. Of two on record, the one with the earlier uid has been removed.
void Node::retire_superseded(Moment now) {
  std::map<manifests::ObjectKey, std::string> latest;
  for (const auto& [uid, pod] : pods_) {
    if (!pod.assigned || pod.retired) continue;
    if (const std::string earlier = std::exchange(latest[pod.spec.key], uid); !earlier.empty())
      dismiss(earlier, std::nullopt, now);
  }
  for (const auto& [key, uid] : latest) find_predecessors(pods_.at(uid));
}

// It is failed, so that its controller can try elsewhere; but not while a pod is stopping that may make room.
void Node::refuse_if_unfit(Pod& pod, Moment now) {
  const auto is_leaving = [this](const std::string& uid) { return pods_.at(uid).retired || pods_.at(uid).stop; };
  if (!is_about_this_node(pod.hold->reason) || (!is_shutting_down() && std::ranges::any_of(occupying_, is_leaving)))
    return;
  // Nothing would try it elsewhere, so it waits for the boot.
  if (is_shutting_down() && pod.is_bare()) return;
  pod.refusal = pod.hold;
  begin_stop(pod, {now.monotonic, StopCause::kRefused}, now);
}

void Node::note_too_large(const std::string& uid) {
  constexpr const char* kReason = "NotReported";
  Pod& pod = pods_.at(uid);
  if (std::ranges::count(pod.events, kReason, &Event::reason) > 0) return;
  touch(uid).note(
      {pod.created, true, kReason, "The cluster does not list it: with its status it is larger than 2 MiB"});
}

void Node::make_final(const std::string& uid) {
  Pod& pod = touch(uid);
  pod.is_final = true;
  ++pod.revision;
}

}  // namespace podkeeper::agent
