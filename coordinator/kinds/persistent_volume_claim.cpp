#include "coordinator/model/kind_handler.h"
#include "coordinator/rules/volumes.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::string_view kClaimProtection = "kubernetes.io/pvc-protection";

// Of several, the latest is the default, so that an operator's own class wins over the built-in one.
std::string default_storage_class(const Cluster& cluster) {
  const StoredObject* latest = nullptr;
  for (const StoredObject* each : cluster.list("StorageClass")) {
    if (each->annotation(kDefaultClassAnnotation).text() == "true" && (latest == nullptr || each->uid > latest->uid))
      latest = each;
  }
  return latest != nullptr ? latest->key.name : "";
}

bool may_grow(const Claim& claim, const Cluster& cluster) {
  const auto* storage_class = cluster.find<StorageClass>("", claim.storage_class.text());
  return storage_class != nullptr && storage_class->allows_expansion;
}

ApiResult<void> check_resize(const Claim& claim, const Claim& old, const Cluster& cluster) {
  constexpr const char* kSize = "spec.resources.requests.storage";
  if (claim.spec()["resources"]["limits"].value() != old.spec()["resources"]["limits"].value())
    return invalid(old.key, "spec.resources.limits", "is immutable");
  const auto wanted = manifests::amount_of(claim.size);
  const auto before = manifests::amount_of(old.size);
  if (wanted == before) return {};
  if (volume_of(old.key, cluster) == nullptr) return invalid(old.key, kSize, "cannot change until the claim is bound");
  if (wanted < before) return invalid(old.key, kSize, "cannot shrink from " + old.size.string());
  if (may_grow(old, cluster)) return {};
  return forbidden(old.key, "it cannot be resized, since its StorageClass " + quote(old.storage_class.text()) +
                                " lacks allowVolumeExpansion");
}

ApiResult<void> admit_claim(const Admission& claim) {
  claim.keep_in_spec("storageClassName volumeName");
  claim.add_finalizer(kClaimProtection);
  if (claim.old == nullptr) {
    claim.status()["phase"] = "Pending";
    if (!claim.spec().contains("volumeName"))
      claim.spec().emplace("storageClassName", default_storage_class(claim.view.cluster));
    return {};
  }
  const Claim next{claim.document, {}};
  // Whoever takes a claim from its pod means to keep the files, and must not believe that they have.
  if (const Volume* volume = volume_of(claim.key, claim.view.cluster);
      volume != nullptr && !volume->deleted_with_pod.empty() && next.controller.uid != claim.old->controller.uid)
    return invalid(claim.key, "metadata.ownerReferences", "must keep the pod, since the claim's files go with that");
  return check_resize(next, as<Claim>(*claim.old), claim.view.cluster);
}

bool is_fixed_in_claim(std::string_view field, const StoredObject& old) {
  return field.starts_with("spec.") && field != "spec.resources" &&
         (field != "spec.volumeName" || as<Claim>(old).volume_name);
}

Plan control_claim(const StoredObject& object, const ClusterView& view) {
  const auto& claim = as<Claim>(object);
  Plan plan;
  if (claim.is_deleting()) {
    if (std::ranges::none_of(view.cluster.pods_using(claim.key), &Pod::may_have_processes))
      plan.drop_finalizer(claim, kClaimProtection);
    return plan;
  }
  const Volume* volume = volume_of(claim.key, view.cluster);
  if (volume == nullptr) return plan_binding(claim, view.cluster);
  // A folder has no size, so nothing has to happen on the node.
  if (volume->size() < manifests::amount_of(claim.size) && may_grow(claim, view.cluster))
    plan.patch(*volume, {{"spec", {{"capacity", {{"storage", claim.size.value()}}}}}});
  const json::value& modes = volume->access_modes.value();
  plan.set_status(claim, {{"phase", "Bound"}, {"accessModes", modes}, {"capacity", volume->capacity.value()}});
  return plan;
}

void wake_claims_of_pod(const Change& change, const ClusterView& view, Wakes& wakes) {
  if (!change.is_essential()) return;
  for (const ObjectKey& claim : as<Pod>(change.object()).claims()) wakes.add(view.cluster.find(claim));
}

void wake_claims_for_volume(const Change& change, const ClusterView& view, Wakes& wakes) {
  wakes.add(view.cluster.find_uid(as<Volume>(change.before ? *change.before : *change.after).claim.uid));
  if (as<Volume>(change.object()).claim.uid.empty()) wakes.add(view.cluster.list<Claim>());
}

}  // namespace

extern constinit const KindHandler kPersistentVolumeClaimHandler{
    .kind = "PersistentVolumeClaim",
    .make = make_as<Claim>,
    .admit = admit_claim,
    .is_fixed = is_fixed_in_claim,
    .control = control_claim,
    .triggers = {{"Pod", wake_claims_of_pod},
                 {"PersistentVolume", wake_claims_for_volume},
                 {"StorageClass", wake_all<Claim>}},
};

}  // namespace podkeeper::coordinator
