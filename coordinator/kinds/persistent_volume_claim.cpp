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

ApiResult<void> admit_claim(const Admission& claim) {
  claim.keep_in_spec("storageClassName volumeName");
  claim.add_finalizer(kClaimProtection);
  if (claim.old == nullptr) {
    claim.status()["phase"] = "Pending";
    if (!claim.spec().contains("volumeName"))
      claim.spec().emplace("storageClassName", default_storage_class(claim.view.cluster));
  } else if (JsonView{claim.document}["spec"]["resources"].value() != claim.old->spec()["resources"].value()) {
    return invalid(claim.key, "spec.resources", "a claim cannot be resized, and need not be: its size is not enforced");
  }
  return {};
}

bool is_fixed_in_claim(std::string_view field, const StoredObject& old) {
  return field.starts_with("spec.") && (field != "spec.volumeName" || as<Claim>(old).volume_name);
}

Plan control_claim(const StoredObject& object, const ClusterView& view) {
  const auto& claim = as<Claim>(object);
  Plan plan;
  if (claim.is_deleting()) {
    if (std::ranges::none_of(view.cluster.pods_using(claim.key), &Pod::is_placed))
      plan.drop_finalizer(claim, kClaimProtection);
    return plan;
  }
  const Volume* volume = volume_of(claim.key, view.cluster);
  if (volume == nullptr) return plan_binding(claim, view.cluster);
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
