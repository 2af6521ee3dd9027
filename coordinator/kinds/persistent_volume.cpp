#include "coordinator/model/kind_handler.h"
#include "coordinator/rules/host_paths.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::string_view kVolumeProtection = "kubernetes.io/pv-protection";

ApiResult<void> admit_volume(const Admission& volume) {
  if (volume.old == nullptr) volume.status()["phase"] = "Pending";
  for (const std::string_view name : {kVolumeNodeAnnotation, api::kFolderMadeAnnotation, api::kProvisionerAnnotation,
                                      kReservedAnnotation, manifests::kDeletedWithAnnotation})
    volume.keep_annotation(name);
  // Whoever writes a claim's uid reserves the volume for it.
  const ClaimReference claim{JsonView{volume.document}["spec"]["claimRef"]};
  if (!claim.uid.empty() && volume.user.role != User::Role::kSystem &&
      (volume.old == nullptr || as<Volume>(*volume.old).claim.uid != claim.uid))
    annotations_in(volume.document)[kReservedAnnotation] = std::string{claim.uid};
  volume.add_finalizer(kVolumeProtection);
  return {};
}

Plan control_volume(const StoredObject& volume, const ClusterView& view) {
  Plan plan;
  const std::string_view claimant = as<Volume>(volume).claim.uid;
  const bool is_bound = !claimant.empty() && view.cluster.find_uid(claimant) != nullptr;
  plan.set_status(volume, {{"phase", is_bound ? "Bound" : (claimant.empty() ? "Available" : "Released")}});
  if (volume.is_deleting() && !is_bound) plan.drop_finalizer(volume, kVolumeProtection);
  // Its node deletes the files.
  if (!volume.is_deleting() && !is_bound && !as<Volume>(volume).deleted_with_pod.empty()) plan.remove(volume);
  return plan;
}

void wake_volume_of_claim(const Change& change, const ClusterView& view, Wakes& wakes) {
  wakes.add(view.cluster.find<Volume>("", as<Claim>(change.object()).volume_name.text()));
}

}  // namespace

extern constinit const KindHandler kPersistentVolumeHandler{
    .kind = "PersistentVolume",
    .make = make_as<Volume>,
    .admit = admit_volume,
    .fixed_fields = "spec.hostPath spec.local spec.volumeMode spec.nodeAffinity",
    .control = control_volume,
    .triggers = {{"PersistentVolumeClaim", wake_volume_of_claim}},
};

}  // namespace podkeeper::coordinator
