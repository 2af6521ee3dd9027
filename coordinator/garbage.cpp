// What goes because something else has: dependents, the content of a namespace, and old events.
#include "coordinator/controllers.h"
#include "coordinator/pod_sets.h"
#include "coordinator/registry.h"

namespace podkeeper::coordinator {
namespace {

// Of an owner whose kind we do not serve, nothing can be known.
bool is_held_by(const Item& item, JsonView reference, const Cluster& cluster) {
  if (manifests::find_kind(reference["kind"].text()) == nullptr) return true;
  const Item* owner = cluster.find_uid(reference["uid"].text());
  return owner != nullptr && (owner->key.space.empty() || owner->key.space == item.key.space) &&
         !(owner->is_deleting() && owner->has_finalizer(kForegroundFinalizer));
}

// A StatefulSet's pods stop highest ordinal first, each gone before the next.
bool waits_its_turn(const Item& pod, const Cluster& cluster) {
  const JsonView set = pod.controller();
  if (pod.key.kind != "Pod" || set["kind"].text() != "StatefulSet") return false;
  const auto ordinal = ordinal_of(pod, set["name"].text());
  return std::ranges::any_of(cluster.dependents(set["uid"].text(), "Pod"),
                             [&](const Item* other) { return ordinal_of(*other, set["name"].text()) > ordinal; });
}

void finalize(const Item& owner, const Cluster& cluster, Plan& plan) {
  const Items dependents = cluster.dependents(owner.uid);
  if (owner.has_finalizer(kOrphanFinalizer)) {
    for (const Item* dependent : dependents)
      plan.set_metadata(*dependent, "ownerReferences", owners_but(*dependent, {owner.uid}));
    return plan.drop_finalizer(owner, kOrphanFinalizer);
  }
  const auto blocks = [&](const Item* dependent) {
    return dependent->metadata()["ownerReferences"].item_with("uid", owner.uid)["blockOwnerDeletion"].is_true();
  };
  if (std::ranges::none_of(dependents, blocks)) plan.drop_finalizer(owner, kForegroundFinalizer);
}

}  // namespace

Plan collect_garbage(const Item& item, const World& world) {
  Plan plan;
  if (item.is_deleting()) {
    finalize(item, world.cluster, plan);
    return plan;
  }
  const auto owners = item.metadata()["ownerReferences"].items();
  json::array holding;
  bool is_awaited = false;
  for (const JsonView reference : owners) {
    if (is_held_by(item, reference, world.cluster)) holding.push_back(reference.value());
    is_awaited = is_awaited || world.cluster.find_uid(reference["uid"].text()) != nullptr;
  }
  if (holding.size() == owners.size()) return plan;
  if (!holding.empty()) {
    plan.set_metadata(item, "ownerReferences", std::move(holding));
  } else if (item.is_mirror()) {
    plan.erase(item);
  } else if (!waits_its_turn(item, world.cluster)) {
    // An owner that waits for its dependents waits for theirs too.
    if (auto finalizers = item.metadata()["finalizers"].strings();
        is_awaited && !world.cluster.dependents(item.uid).empty()) {
      if (!item.has_finalizer(kForegroundFinalizer)) finalizers.emplace_back(kForegroundFinalizer);
      plan.set_metadata(item, "finalizers", json::array(finalizers.begin(), finalizers.end()));
    }
    plan.remove(item);
  }
  return plan;
}

Plan control_namespace(const Item& space, const World& world) {
  Plan plan;
  if (!space.is_deleting()) return plan;
  bool is_empty = true;
  for (const manifests::Kind& kind : manifests::all_kinds()) {
    for (const Item* item : world.cluster.list(std::string{kind.name}, space.key.name)) {
      if (item->is_mirror()) continue;
      is_empty = false;
      if (!item->is_deleting() && !waits_its_turn(*item, world.cluster)) plan.remove(*item);
    }
  }
  if (is_empty) plan.patch(space, {{"spec", {{"finalizers", nullptr}}}});
  return plan;
}

Plan control_event(const Item& event, const World& world) {
  Plan plan;
  const WallTime last = std::max(time_in(event["lastTimestamp"]), time_in(event.metadata()["creationTimestamp"]));
  const Duration left = last + kEventLifetime - world.now.wall;
  left <= 0s ? plan.erase(event) : plan.look_again_in(left);
  return plan;
}

}  // namespace podkeeper::coordinator
