// The part of Node that makes, replaces and forgets pods as their manifests change.
#include "agent/node.h"

namespace podkeeper::agent {
namespace {

// So that the logs and hook output of a removed pod can still be read.
constexpr std::size_t kGonePodsKept = 10;

}  // namespace

void Node::declare(const manifests::ObjectKey& key, std::optional<Declaration> declaration) {
  const JsonView document = declaration ? JsonView{declaration->object.document} : JsonView{};
  if (key.kind == "Pod") {
    leaving_.erase(key);
    if (declaration && declaration->is_leaving) leaving_.insert(key);
    unreconciled_[key] = std::move(declaration);
  } else if (key.kind == "PriorityClass") {
    classes_.set(key.name, document);
    references_changed_ = true;
  } else if (key.kind == "ConfigMap" || key.kind == "Secret") {
    config_.set(key, document);
    references_changed_ = true;
  }
}

void Node::reconcile(Moment now) {
  if (std::exchange(references_changed_, false)) {
    for (auto& [uid, pod] : pods_) touch(uid).volumes_behind = pod.spec.has_volumes;
    unreconciled_.merge(unstartable_);
  }
  auto changes = std::exchange(unreconciled_, {});
  std::map<manifests::ObjectKey, ImageFetches> fetched;
  for (auto& [key, declaration] : changes) {
    unstartable_.erase(key);
    const auto found = current_.find(key);
    if (found == current_.end()) continue;
    Pod& pod = touch(found->second);
    if (!declaration || declaration->object.document != pod.manifest.document) {
      // A pod is not given up for a version that could not start, whether through a slip or for want of an object.
      const bool in_service = pod.containers.front().current && !pod.completed_for_good();
      if (const auto hold =
              declaration && in_service ? find_lasting_hold(*declaration, pod, now.monotonic) : std::nullopt) {
        const std::string message = "This version stays, since the edited one cannot start: " + hold->message;
        if (!hold->message.empty()) pod.note({now.wall, true, "NotReplaced", message});
        unstartable_[key] = declaration;
        continue;
      }
      if (declaration && in_service) fetched[key] = std::move(pod.edit_fetches);
      retire(pod, now);
    } else if (pod.manifest != declaration->object || pod.file != declaration->file) {
      pod.manifest = declaration->object;
      pod.file = declaration->file;
      ++pod.revision;
    }
    pod.edit_fetches.clear();
  }
  for (const auto& [key, declaration] : changes) {
    if (declaration && !current_.contains(key)) create(*declaration, now).fetches = std::move(fetched[key]);
  }
  for (const auto& [key, declaration] : changes) {
    if (declaration) find_predecessors(pods_.at(current_.at(key)));
  }
}

Pod& Node::create(const Declaration& declaration, Moment now) {
  Pod& pod = add({.uid = new_uid_(), .manifest = declaration.object, .file = declaration.file}, now);
  current_[pod.spec.key] = pod.uid;
  return pod;
}

Pod& Node::add(Pod pod, Moment now) {
  pod.boot_id = facts_.boot_id;
  pod.created = now.wall;
  pod.derive_spec(facts_.settings.host_images);
  pod.cgroups = pod.cgroup_paths(facts_.cgroup_prefix);
  const std::string uid = pod.uid;
  pods_[uid] = std::move(pod);
  return touch(uid);
}

void Node::retire(Pod& pod, Moment now) {
  pod.retired = now.wall;
  ++pod.revision;
  if (!pod.assigned) current_.erase(pod.spec.key);
  retiring_.insert(pod.uid);
}

// An edit that renames a pod replaces it too, and the old one still holds its ports and files.
void Node::find_predecessors(Pod& pod) const {
  if (pod.admitted) return;
  pod.predecessors.clear();
  for (const std::string& uid : retiring_) {
    const Pod& old = pods_.at(uid);
    const bool is_renamed = !pod.assigned && old.file == pod.file && !current_.contains(old.spec.key);
    if (old.assigned == pod.assigned && (old.spec.key == pod.spec.key || is_renamed)) pod.predecessors.push_back(uid);
  }
  pod.is_replacement = !pod.eviction && std::ranges::any_of(pod.predecessors, [this](const std::string& uid) {
    return pods_.at(uid).admitted && !pods_.at(uid).eviction;
  });
}

void Node::bury(const Pod& pod) {
  retiring_.erase(pod.uid);
  gone_.insert(pod.uid);
  if (!pod.admitted) return forget(pod.uid);
  const auto namesake = std::ranges::find_if(
      gone_, [&](const std::string& uid) { return uid != pod.uid && pods_.at(uid).spec.key == pod.spec.key; });
  if (namesake != gone_.end()) forget(*namesake);
  if (gone_.size() > kGonePodsKept)
    forget(std::ranges::min(gone_, {}, [&](const std::string& uid) { return pods_.at(uid).retired; }));
}

void Node::forget(std::string uid) {
  gone_.erase(uid);
  unsaved_.erase(uid);
  touched_.erase(uid);
  withdrawing_.erase(uid);
  wakes_.set(uid, std::nullopt);
  pods_.erase(uid);
  pending_.push_back({std::move(uid), ForgetPod{}});
}

}  // namespace podkeeper::agent
