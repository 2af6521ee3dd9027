#include "coordinator/engine/garbage.h"

#include "coordinator/engine/admission.h"
#include "coordinator/kinds/all.h"
#include "coordinator/model/job.h"
#include "coordinator/rules/pod_sets.h"
#include "manifests/objects/failover.h"

namespace podkeeper::coordinator {
namespace {

bool awaits_dependents(const StoredObject& owner) {
  return owner.is_deleting() && owner.has_finalizer(kForegroundFinalizer) && !owner.has_finalizer(kOrphanFinalizer);
}

// An owner counts as present if we do not serve its kind, or if the reference cannot name its namespace.
bool is_held_by(const StoredObject& object, const OwnerReference& reference, const Cluster& cluster) {
  const Kind* kind = manifests::kind_of_owner(reference.source);
  if (kind == nullptr || (kind->namespaced && object.key.ns.empty())) return true;
  const StoredObject* owner = cluster.find_uid(reference.uid);
  return owner != nullptr && (owner->key.ns.empty() || owner->key.ns == object.key.ns) && !awaits_dependents(*owner);
}

// Why the object stays even without an owner; or nothing.
std::string reason_to_keep(const StoredObject& object, const Cluster& cluster) {
  if (const auto why = handler_for(object.key.kind).never_collected; !why.empty()) return std::string{why};
  const auto allowed = object.is_mirror() ? ApiResult<void>{} : admit_deletion(object, cluster);
  return allowed ? "" : allowed.error().message;
}

// The owners whose deletion waits for this object, however indirectly. It is among them if owners form a cycle.
std::set<const StoredObject*> waiting_for(const StoredObject& object, const Cluster& cluster) {
  std::set<const StoredObject*> found;
  for (StoredObjects open{&object}; !open.empty();) {
    const auto references = open.back()->owners();
    open.pop_back();
    for (const OwnerReference& reference : references) {
      const StoredObject* owner = cluster.find_uid(reference.uid);
      if (owner != nullptr && reference.blocks_deletion && awaits_dependents(*owner) && found.insert(owner).second)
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
    const auto references = dependent->owners();
    const OwnerReference& reference = *std::ranges::find(references, owner.uid, &OwnerReference::uid);
    return reference.blocks_deletion && !waiting.contains(dependent) && !is_held_by(*dependent, reference, cluster) &&
           reason_to_keep(*dependent, cluster).empty();
  };
  if (std::ranges::none_of(cluster.dependents(owner.uid), blocks)) plan.drop_finalizer(owner, kForegroundFinalizer);
}

// Whether a Job's finalizer keeps the object, though no Job is left to count it.
bool is_tracked_in_vain(const StoredObject& object, const Cluster& cluster) {
  if (!object.has_finalizer(kJobFinalizer)) return false;
  const Job* job = cluster.find_uid<Job>(object.controller.uid);
  return job == nullptr || job->key.ns != object.key.ns || job->is_deleting() || job->is_finished();
}

}  // namespace

Plan collect_garbage(const StoredObject& object, const ClusterView& view) {
  Plan plan;
  if (is_tracked_in_vain(object, view.cluster)) {
    plan.drop_finalizer(object, kJobFinalizer);
    return plan;
  }
  if (object.is_deleting()) {
    finalize(object, view.cluster, plan);
    return plan;
  }
  const auto owners = object.owners();
  json::array holding;
  bool is_awaited = false;
  for (const OwnerReference& reference : owners) {
    if (is_held_by(object, reference, view.cluster)) holding.push_back(reference.source.value());
    is_awaited = is_awaited || view.cluster.find_uid(reference.uid) != nullptr;
  }
  if (holding.size() == owners.size()) return plan;
  if (!holding.empty()) {
    plan.set_metadata(object, "ownerReferences", std::move(holding));
  } else if (const std::string why = reason_to_keep(object, view.cluster); !why.empty()) {
    plan.explain("NotCollected", "Its owners are gone, and it stays: " + why);
  } else if (object.is_mirror()) {
    plan.erase(object);
  } else if (!waits_for_higher_ordinal(object, view.cluster)) {
    // An owner that waits for its dependents waits for theirs too.
    if (is_awaited && !view.cluster.dependents(object.uid).empty()) plan.add_finalizer(object, kForegroundFinalizer);
    plan.remove(object);
  }
  return plan;
}

}  // namespace podkeeper::coordinator
