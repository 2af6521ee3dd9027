#include "agent/node/declared_pods.h"

#include <fmt/core.h>

#include "manifests/values/host_paths.h"

namespace podkeeper::agent {

void DeclaredPods::restore(Pod& pod, Moment now) {
  unreconciled_.try_emplace(pod.spec.key);
  const auto [entry, is_only] = current_.emplace(pod.spec.key, pod.uid());
  if (is_only) return;
  Pod& twin = pods_.at(entry->second);
  const bool twin_is_older = twin.record().created < pod.record().created;
  retire(twin_is_older ? twin : pod, now);
  current_[pod.spec.key] = (twin_is_older ? pod : twin).uid();
}

void DeclaredPods::declare(const ObjectKey& key, std::optional<Declaration> declaration) {
  const JsonView document = declaration ? JsonView{declaration->object.document} : JsonView{};
  network_.declare(key, document);
  if (key.traits().is_pod()) {
    const bool is_leaving = declaration && declaration->is_leaving;
    if (is_leaving ? leaving_.insert(key).second : leaving_.erase(key) > 0) leaving_changed_ = true;
    unreconciled_[key] = std::move(declaration);
  } else if (key.traits().on_node == manifests::OnNode::kPriority) {
    classes_.set(key.name, document);
    references_changed_ = true;
  } else if (key.traits().on_node == manifests::OnNode::kData) {
    config_.set(key, document);
    references_changed_ = true;
  } else if (const SetView set{document}; !is_complete_ && set.is_a_set()) {
    first_sets_[key] = {set.priority_class(), set.priority(), set.replicas()};
  }
}

std::map<std::int64_t, std::size_t> DeclaredPods::replicas_by_priority() const {
  std::map<std::int64_t, std::size_t> counts;
  for (const auto& [key, set] : first_sets_) {
    PodSpec spec;
    spec.priority_class = set.priority_class;
    spec.priority = set.priority;
    if (const auto priority = classes_.priority_of(spec, std::nullopt)) counts[*priority] += set.replicas;
  }
  return counts;
}

void DeclaredPods::reconcile(Moment now) {
  if (!is_complete_) return;
  if (std::exchange(references_changed_, false)) {
    for (const auto& [uid, pod] : pods_) pods_.mark_dirty(uid).live.volumes_behind = pod.spec.has_volumes;
    retry_edits();
  }
  auto changes = std::exchange(unreconciled_, {});
  std::map<ObjectKey, ImageFetches> fetched;
  for (auto& [key, declaration] : changes) {
    unstartable_.erase(key);
    const auto found = current_.find(key);
    if (found == current_.end()) continue;
    Pod& pod = pods_.mark_dirty(found->second);
    if (!declaration || declaration->object.document != pod.document()) {
      const bool replaces_running = declaration && pod.container(0).current && !pod.completed_for_good();
      if (replaces_running && must_hold_back(*declaration, pod, now)) {
        unstartable_[key] = declaration;
        continue;
      }
      if (replaces_running) fetched[key] = std::move(pod.live.edit_fetches);
      retire(pod, now);
    } else if (pod.record().manifest != declaration->object || pod.record().file != declaration->file) {
      pod.edit().manifest = declaration->object;
      pod.edit().file = declaration->file;
    }
    pod.live.edit_fetches.clear();
  }
  for (const auto& [key, declaration] : changes) {
    if (declaration && !current_.contains(key)) create(*declaration, now).live.fetches = std::move(fetched[key]);
  }
  for (const auto& [key, declaration] : changes) {
    if (declaration) find_predecessors(pods_.at(current_.at(key)));
  }
  if (!std::exchange(leaving_changed_, false)) return;
  for (const auto& [key, uid] : current_) {
    if (!pods_.at(uid).is_admitted()) find_predecessors(pods_.mark_dirty(uid));
  }
}

// A pod is not stopped for a version that could not start, whether through a typo or for want of an object.
bool DeclaredPods::must_hold_back(const Declaration& edit, Pod& running, Moment now) {
  Pod trial{{.manifest = edit.object, .file = edit.file}, facts_.settings.host_images};
  const auto obstacle =
      checks_.find_obstacle(trial, running, classes_, {facts_, config_, network_.view()}, now.monotonic);
  if (obstacle && !obstacle->message.empty())
    running.warn(now, "NotReplaced", "This version stays, since the edited one cannot start: " + obstacle->message);
  return obstacle.has_value();
}

Pod& DeclaredPods::create(const Declaration& declaration, Moment now) {
  Pod& pod = pods_.add({.uid = new_uid_(), .manifest = declaration.object, .file = declaration.file}, now);
  current_[pod.spec.key] = pod.uid();
  return pod;
}

void DeclaredPods::retire(Pod& pod, Moment now) {
  pods_.retire(pod, now);
  current_.erase(pod.spec.key);
}

void DeclaredPods::replace_evicted(Pod& pod, Moment now) {
  retire(pod, now);
  Pod& successor = create({pod.record().manifest, pod.record().file}, now);
  successor.edit().eviction = pod.record().eviction;
  successor.live.predecessors = {pod.uid()};
  checks_.inherit(successor, pod);
}

// A pod may also replace one of another name, which still holds its ports and files: one that is leaving the same file,
// or that writes to the same hostPath.
void DeclaredPods::find_predecessors(Pod& pod) const {
  if (pod.is_admitted()) return;
  const auto may_be_renamed = [&](const Pod& old) {
    return old.record().file == pod.record().file ||
           !manifests::common_host_path(pod.document(), old.document()).empty();
  };
  std::vector<std::string> found;
  for (const std::string& uid : pods_.retiring()) {
    const Pod& old = pods_.at(uid);
    const bool is_edited = current_.contains(old.spec.key);
    if (!old.is_assigned() && (old.spec.key == pod.spec.key || (!is_edited && may_be_renamed(old))))
      found.push_back(uid);
  }
  for (const ObjectKey& key : leaving_) {
    if (const Pod* old = current(key); old != nullptr && old != &pod && may_be_renamed(*old))
      found.push_back(old->uid());
  }
  pods_.set_predecessors(pod, std::move(found));
}

// A pod follows changes to its class without a restart, and keeps its priority if the class goes.
void DeclaredPods::update_priority(Pod& pod, Moment now) const {
  const auto current = pod.is_admitted() ? pod.record().priority : std::nullopt;
  const auto priority = pod.is_assigned() ? pod.spec.priority.value_or(0) : classes_.priority_of(pod.spec, current);
  if (priority == pod.record().priority) return;
  pod.edit().priority = priority;
  if (priority && pod.is_admitted()) pod.inform(now, "PriorityChanged", fmt::format("Priority is now {}", *priority));
  if (priority && pod.spec.priority && pod.spec.priority != priority) {
    pod.warn(now, "PriorityIgnored",
             fmt::format("spec.priority differs from the PriorityClass, whose {} counts", *priority));
  }
}

std::optional<Instant> DeclaredPods::request_file_check(const Pod& pod, Instant now, Actions& actions) {
  if (pod.is_retired() || !unstartable_.contains(pod.spec.key)) checks_.cancel(pod.uid());
  return shutdown_.is_under_way() ? std::nullopt : checks_.request_file_check(pod.uid(), now, actions);
}

void DeclaredPods::files_checked(const std::string& uid, const NeededFiles& needed, const std::string& missing,
                                 Moment now) {
  const std::optional<bool> has_changed = checks_.files_checked(uid, needed, missing, now.monotonic);
  if (!has_changed) return;
  const Pod& pod = pods_.mark_dirty(uid);
  if (*has_changed) retry_edit(pod);
}

}  // namespace podkeeper::agent
