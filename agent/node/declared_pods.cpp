// The part of Node that makes, replaces and forgets pods as their manifests change.
#include "agent/node/node.h"
#include "manifests/objects/failover.h"
#include "manifests/values/host_paths.h"

namespace podkeeper::agent {
namespace {

// So that the logs and hook output of a removed pod can still be read.
constexpr std::size_t kGonePodsKept = 10;

}  // namespace

void Node::declare(const manifests::ObjectKey& key, std::optional<Declaration> declaration) {
  const JsonView document = declaration ? JsonView{declaration->object.document} : JsonView{};
  if (key.kind == "Pod") {
    const bool is_leaving = declaration && declaration->is_leaving;
    if (is_leaving ? leaving_.insert(key).second : leaving_.erase(key) > 0) leaving_changed_ = true;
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
  for (const std::string& uid : std::exchange(leaving_changed_, false) ? held_ : std::set<std::string>{}) {
    if (pods_.contains(uid) && !pods_.at(uid).assigned && !pods_.at(uid).retired) find_predecessors(touch(uid));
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

// A pod may also replace one of another name, which still holds its ports and files: one that is leaving the same file,
// or that writes to the same hostPath. Of the coordinator's pods only StatefulSets' wait so, as others are made to
// overlap.
void Node::find_predecessors(Pod& pod) const {
  if (pod.admitted) return;
  const auto may_be_renamed = [&](const Pod& old) {
    const JsonView document = pod.manifest.document;
    if (pod.assigned && !(manifests::stateful_set_of(document) && manifests::stateful_set_of(old.manifest.document)))
      return false;
    return (!pod.assigned && old.file == pod.file) ||
           !manifests::common_host_path(document, old.manifest.document).empty();
  };
  pod.predecessors.clear();
  for (const std::string& uid : retiring_) {
    const Pod& old = pods_.at(uid);
    const bool is_edited = !old.assigned && current_.contains(old.spec.key);
    if (old.assigned == pod.assigned && (old.spec.key == pod.spec.key || (!is_edited && may_be_renamed(old))))
      pod.predecessors.push_back(uid);
  }
  for (const manifests::ObjectKey& key : pod.assigned ? std::set<manifests::ObjectKey>{} : leaving_) {
    const auto old = current_.find(key);
    if (old != current_.end() && key != pod.spec.key && may_be_renamed(pods_.at(old->second)))
      pod.predecessors.push_back(old->second);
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
  std::vector<std::string> spare{gone_.begin(), gone_.end()};
  std::erase_if(spare, [this](const std::string& uid) { return keeps_images_for_successor(pods_.at(uid)); });
  std::ranges::sort(spare, std::greater{}, [this](const std::string& uid) { return pods_.at(uid).retired; });
  for (std::size_t index = kGonePodsKept; index < spare.size(); ++index) forget(spare[index]);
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
