// The part of Node that makes, replaces and forgets pods as their manifests change.
#include "agent/node.h"

namespace podkeeper::agent {
namespace {

// So that the logs and hook output of a removed pod can still be read.
constexpr std::size_t kGonePodsKept = 10;

}  // namespace

void Node::declare(const manifests::ObjectKey& key, std::optional<Declaration> declaration) {
  if (key.kind == "Pod") {
    unreconciled_[key] = std::move(declaration);
  } else if (key.kind == "PriorityClass") {
    classes_.set(key.name, declaration ? JsonView{declaration->object.document} : JsonView{});
    classes_changed_ = true;
  }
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
  pod.cgroups = pod.cgroup_paths(options_.cgroup_prefix);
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

}  // namespace podkeeper::agent
