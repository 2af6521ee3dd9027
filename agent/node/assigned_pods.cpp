#include "agent/node/assigned_pods.h"

#include "manifests/objects/failover.h"
#include "manifests/objects/refusals.h"
#include "manifests/values/host_paths.h"

namespace podkeeper::agent {
namespace {

// As for the kubelet: a forced deletion has freed the pod's name, so its processes get the least time there is.
constexpr Duration kForcedGrace = 1s;

// Of all that a pod can be refused for, only these can change.
bool has_same_images(JsonView pod, JsonView other) {
  const auto image = [](JsonView container) { return container["image"].text(); };
  return std::ranges::equal(containers_of(pod), containers_of(other), {}, image, image);
}

manifests::Object manifest_of(JsonView document) {
  manifests::Object manifest = check_object(document.value(), *manifests::find_kind("Pod"));
  // A later release's coordinator may let through what this agent cannot honour.
  for (manifests::Diagnostic& finding : manifest.warnings)
    finding.severity = std::min(finding.severity, manifests::Severity::kRefusal);
  return manifest;
}

// Its images may change, and its labels and annotations, which may be shown in its volumes.
void follow_edit(Pod& pod, manifests::Object manifest) {
  if (has_same_images(pod.document(), manifest.document))
    manifests::keep_refusals(pod.record().manifest, manifest, "it is deleted and made anew");
  if (pod.record().manifest == manifest) return;
  pod.set_manifest(std::move(manifest));
  pod.live.volumes_behind = pod.spec.has_volumes;
}

}  // namespace

void AssignedPods::apply(const api::Assignments& assignments, Moment now) {
  std::set<std::string_view> named;
  std::vector<std::string> new_uids;
  for (const JsonView object : assignments.objects) {
    const std::string_view uid = *named.insert(PodView{object}.uid()).first;
    if (!pods_.contains(std::string{uid})) new_uids.emplace_back(uid);
  }
  const std::set<ObjectKey> removed{assignments.removed.begin(), assignments.removed.end()};
  for (const auto& [uid, pod] : pods_) {
    if (!pod.is_assigned() || named.contains(uid)) continue;
    if (assignments.is_whole) remove(uid, std::nullopt, now);
    if (removed.contains(pod.spec.key)) remove(uid, kForcedGrace, now);
  }

  if (assignments.is_whole) config_ = {};
  std::set<std::string> changed_namespaces;
  const auto set_config = [&](const ObjectKey& key, JsonView object) {
    config_.set(key, object);
    changed_namespaces.insert(key.ns);
  };
  for (const ObjectKey& key : removed) {
    if (!key.traits().is_pod()) set_config(key, {});
  }
  for (const JsonView object : assignments.objects) {
    const auto key = ObjectKey::of(object);
    key.traits().is_pod() ? apply_pod(object, now) : set_config(key, object);
  }
  for (const api::PodTokens& tokens : assignments.tokens) apply_tokens(tokens);
  // Only now, since a pod may come before the removal of the one that it replaces.
  for (const std::string& uid : new_uids) {
    if (pods_.contains(uid)) find_predecessors(pods_.at(uid));
  }
  for (const auto& [uid, pod] : pods_) {
    // A PersistentVolume has no namespace.
    const bool has_new_config =
        assignments.is_whole || changed_namespaces.contains(pod.spec.key.ns) || changed_namespaces.contains("");
    if (has_new_config && pod.is_assigned() && !pod.is_retired())
      pods_.mark_dirty(uid).live.volumes_behind = pod.spec.has_volumes;
  }
}

void AssignedPods::apply_pod(JsonView document, Moment now) {
  const PodView view{document};
  const std::string uid{view.uid()};
  const bool is_finished = manifests::is_final_phase(view.phase());
  const auto grace = view.deletion_grace_seconds();
  if (!pods_.contains(uid)) {
    if (!grace && !is_finished) pods_.add({.uid = uid, .manifest = manifest_of(document), .assigned = true}, now);
    return;
  }
  Pod& pod = pods_.mark_dirty(uid);
  // A Job edits each pod after its end, which is not worth a write here.
  if (!is_finished || !pod.completed_for_good()) follow_edit(pod, manifest_of(document));
  if (grace) remove(uid, std::max(clamped_seconds(*grace), kForcedGrace), now);
  if (is_finished && !pod.completed_for_good()) remove(uid, std::nullopt, now);
}

void AssignedPods::apply_tokens(const api::PodTokens& sent) {
  if (!pods_.contains(sent.pod) || pods_.at(sent.pod).live.tokens == sent.tokens) return;
  PodLiveState& live = pods_.mark_dirty(sent.pod).live;
  live.volumes_behind = live.volumes_behind || live.shim != ShimState::kAbsent;
  live.tokens = sent.tokens;
}

// A later deletion can only shorten the grace.
void AssignedPods::remove(const std::string& uid, std::optional<Duration> grace, Moment now) {
  Pod& pod = pods_.at(uid);
  if (pod.is_gone()) return;
  pods_.mark_dirty(uid);
  const bool is_first = !pod.is_retired();
  if (is_first) pods_.retire(pod, now);
  if (!grace || (!is_first && *grace >= pod.record().removal_grace.value_or(pod.spec.grace))) return;
  pod.edit().removal_grace = grace;
  if (pod.stop()) pod.edit().stop->grace = std::min(*grace, pod.stop()->grace.value_or(pod.spec.grace));
}

// The coordinator has one pod of a name at a time. Of two on record, the one with the earlier uid has been removed.
void AssignedPods::retire_superseded(Moment now) {
  std::map<ObjectKey, std::string> latest;
  for (const auto& [uid, pod] : pods_) {
    if (!pod.is_assigned() || pod.is_retired()) continue;
    if (const std::string earlier = std::exchange(latest[pod.spec.key], uid); !earlier.empty())
      remove(earlier, std::nullopt, now);
  }
  for (const auto& [key, uid] : latest) find_predecessors(pods_.at(uid));
}

std::vector<std::string> AssignedPods::ask_for_confirmation() {
  std::vector<std::string> uids;
  for (auto& [uid, pod] : pods_) {
    pod.live.awaits_confirmation = !pod.is_gone() && !pod.completed_for_good() && pod.is_movable();
    if (pod.live.awaits_confirmation) uids.push_back(uid);
  }
  return uids;
}

void AssignedPods::confirm(const std::string& uid, Duration asked_at) {
  if (!pods_.contains(uid) || !std::exchange(pods_.at(uid).live.awaits_confirmation, false)) return;
  Pod& pod = pods_.mark_dirty(uid);
  if (!pod.record().is_confirmed) pod.edit().is_confirmed = true;
  if (!pod.spec.lease) return;
  pod.live.lease = runtime::Lease::renewed_at(asked_at, *pod.spec.lease, pod.spec.grace);
  pod.live.lease_is_new = true;
}

// A StatefulSet's pod also waits for another set's pod that writes to the same hostPath, since the set may have been
// renamed. Other pods are made to overlap.
void AssignedPods::find_predecessors(Pod& pod) const {
  if (pod.is_admitted()) return;
  const auto may_be_renamed = [&](const Pod& old) {
    return manifests::stateful_set_of(pod.document()) && manifests::stateful_set_of(old.document()) &&
           !manifests::common_host_path(pod.document(), old.document()).empty();
  };
  std::vector<std::string> found;
  for (const std::string& uid : pods_.retiring()) {
    if (const Pod& old = pods_.at(uid); old.is_assigned() && (old.spec.key == pod.spec.key || may_be_renamed(old)))
      found.push_back(uid);
  }
  pods_.set_predecessors(pod, std::move(found));
}

}  // namespace podkeeper::agent
