// What goes because something else has: dependents, the content of a namespace, and old events.
#include "coordinator/engine/admission.h"
#include "coordinator/engine/registry.h"
#include "coordinator/kinds/controllers.h"
#include "coordinator/rules/pod_sets.h"
#include "manifests/objects/failover.h"

namespace podkeeper::coordinator {
namespace {

bool awaits_dependents(const StoredObject& owner) {
  return owner.is_deleting() && owner.has_finalizer(kForegroundFinalizer) && !owner.has_finalizer(kOrphanFinalizer);
}

// Nothing can be known of an owner whose kind we do not serve, nor of one whose namespace the reference cannot name.
bool is_held_by(const StoredObject& item, JsonView reference, const Cluster& cluster) {
  const manifests::Kind* kind = manifests::kind_of_owner(reference);
  if (kind == nullptr || (kind->namespaced && item.key.ns.empty())) return true;
  const StoredObject* owner = cluster.find_uid(reference["uid"].text());
  return owner != nullptr && (owner->key.ns.empty() || owner->key.ns == item.key.ns) && !awaits_dependents(*owner);
}

// Why it stays even without an owner; or nothing.
std::string reason_to_keep(const StoredObject& item, const Cluster& cluster) {
  if (item.key.kind == "Node") return "deleting a node tells the cluster that its machine is off";
  const auto allowed = item.is_mirror() ? ApiResult<void>{} : admit_deletion(item, cluster);
  return allowed ? "" : allowed.error().message;
}

// A StatefulSet's pods stop highest ordinal first, each gone before the next.
bool waits_its_turn(const StoredObject& pod, const Cluster& cluster) {
  const StoredObject* highest = pod.may_have_processes() ? cluster.highest_running_sibling(pod) : nullptr;
  return highest != nullptr && highest != &pod;
}

// Those whose own deletion waits for this object, however indirectly. It is among them if owners form a cycle.
std::set<const StoredObject*> waiting_for(const StoredObject& item, const Cluster& cluster) {
  std::set<const StoredObject*> found;
  for (StoredObjects open{&item}; !open.empty();) {
    const auto references = open.back()->metadata()["ownerReferences"].items();
    open.pop_back();
    for (const JsonView reference : references) {
      const StoredObject* owner = cluster.find_uid(reference["uid"].text());
      if (owner != nullptr && reference["blockOwnerDeletion"].is_true() && awaits_dependents(*owner) &&
          found.insert(owner).second)
        open.push_back(owner);
    }
  }
  return found;
}

void finalize(const StoredObject& owner, const Cluster& cluster, Plan& plan) {
  if (owner.has_finalizer(kOrphanFinalizer)) {
    for (const StoredObject* dependent : cluster.dependents(owner.uid))
      plan.set_metadata(*dependent, "ownerReferences", owners_but(*dependent, {owner.uid}));
    return plan.drop_finalizer(owner, kOrphanFinalizer);
  }
  if (!awaits_dependents(owner)) return;
  const std::set<const StoredObject*> waiting = waiting_for(owner, cluster);
  // Only a dependent that is going to go is worth waiting for.
  const auto blocks = [&](const StoredObject* dependent) {
    const JsonView reference = dependent->metadata()["ownerReferences"].item_with("uid", owner.uid);
    return reference["blockOwnerDeletion"].is_true() && !waiting.contains(dependent) &&
           !is_held_by(*dependent, reference, cluster) && reason_to_keep(*dependent, cluster).empty();
  };
  if (std::ranges::none_of(cluster.dependents(owner.uid), blocks)) plan.drop_finalizer(owner, kForegroundFinalizer);
}

}  // namespace

Plan collect_garbage(const StoredObject& item, const ClusterView& view) {
  Plan plan;
  if (item.is_deleting()) {
    finalize(item, view.cluster, plan);
    return plan;
  }
  const auto owners = item.metadata()["ownerReferences"].items();
  json::array holding;
  bool is_awaited = false;
  for (const JsonView reference : owners) {
    if (is_held_by(item, reference, view.cluster)) holding.push_back(reference.value());
    is_awaited = is_awaited || view.cluster.find_uid(reference["uid"].text()) != nullptr;
  }
  if (holding.size() == owners.size()) return plan;
  if (!holding.empty()) {
    plan.set_metadata(item, "ownerReferences", std::move(holding));
  } else if (const std::string why = reason_to_keep(item, view.cluster); !why.empty()) {
    plan.explain("NotCollected", "Its owners are gone, and it stays: " + why);
  } else if (item.is_mirror()) {
    plan.erase(item);
  } else if (!waits_its_turn(item, view.cluster)) {
    // An owner that waits for its dependents waits for theirs too.
    if (auto finalizers = item.metadata()["finalizers"].strings();
        is_awaited && !view.cluster.dependents(item.uid).empty()) {
      if (!item.has_finalizer(kForegroundFinalizer)) finalizers.emplace_back(kForegroundFinalizer);
      plan.set_metadata(item, "finalizers", json::array(finalizers.begin(), finalizers.end()));
    }
    plan.remove(item);
  }
  return plan;
}

Plan control_namespace(const StoredObject& ns, const ClusterView& view) {
  Plan plan;
  if (!ns.is_deleting()) return plan;
  bool is_empty = true;
  for (const manifests::Kind& kind : manifests::all_kinds()) {
    for (const StoredObject* item : view.cluster.list(std::string{kind.name}, ns.key.name)) {
      if (item->is_mirror()) continue;
      is_empty = false;
      if (!item->is_deleting() && !waits_its_turn(*item, view.cluster)) plan.remove(*item);
    }
  }
  if (is_empty) plan.patch(ns, {{"spec", {{"finalizers", nullptr}}}});
  return plan;
}

Plan control_event(const StoredObject& event, const ClusterView& view) {
  Plan plan;
  const WallTime last = std::max(time_in(event["lastTimestamp"]), time_in(event.metadata()["creationTimestamp"]));
  const Duration left = last + kEventLifetime - view.now.wall;
  left <= 0s ? plan.erase(event) : plan.look_again_in(left);
  return plan;
}

}  // namespace podkeeper::coordinator
