// Binds claims to volumes, and makes the volumes of the built-in classes.
#include "coordinator/rules/volumes.h"

#include "coordinator/model/maintenance.h"
#include "coordinator/rules/affinity.h"
#include "coordinator/rules/host_paths.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/pod_sets.h"
#include "manifests/objects/failover.h"

namespace podkeeper::coordinator {
namespace {

const StorageClass* class_of(const Claim& claim, const Cluster& cluster) {
  return cluster.find<StorageClass>("", claim.storage_class.text());
}

std::string_view provisioner_of(const StorageClass* storage_class) {
  const std::string_view name = storage_class != nullptr ? storage_class->provisioner : "";
  return name == api::kLocalProvisioner || name == api::kSharedProvisioner ? name : "";
}

bool waits_for_a_pod(const Claim& claim, const Cluster& cluster) {
  const StorageClass* storage_class = class_of(claim, cluster);
  return storage_class != nullptr && !claim.volume_name &&
         (!provisioner_of(storage_class).empty() || storage_class->waits_for_first_consumer);
}

std::string unsupported_in(const Claim& claim) {
  for (const char* field : {"dataSource", "dataSourceRef"}) {
    if (claim.spec()[field]) return std::string{field} + " is not supported";
  }
  return claim.is_block ? "volumeMode Block is not supported" : "";
}

bool is_reserved_for(const Volume& volume, const Claim& claim) {
  return volume.claim.name == claim.key.name && volume.claim.ns == claim.key.ns &&
         (volume.claim.uid.empty() || volume.claim.uid == claim.uid);
}

bool suits(const Volume& volume, const Claim& claim) {
  const bool is_named = claim.volume_name.text() == volume.key.name;
  const auto is_offered = [&](const std::string& mode) { return volume.has_mode(mode); };
  if (volume.is_deleting() || (claim.volume_name && !is_named) || volume.is_block ||
      volume.size() < manifests::amount_of(claim.size) ||
      !std::ranges::all_of(claim.access_modes.strings(), is_offered))
    return false;
  if (volume.claim) return is_reserved_for(volume, claim);
  if (is_marked_confined(claim) && !is_safe_for(volume, claim)) return false;
  return (!claim.storage_class || claim.storage_class.text() == volume.storage_class.text()) &&
         (is_named || manifests::Selector::of(claim.selector).matches(volume.labels()));
}

// The volume that is reserved for the claim, or else the smallest. With a node, a free volume counts only if the node
// can reach it.
const Volume* best_volume(const Claim& claim, const Node* node, const std::set<const StoredObject*>& taken,
                          const Cluster& cluster) {
  ListOf<Volume> fitting = cluster.volumes_for(claim);
  std::erase_if(fitting, [&](const Volume* volume) {
    return taken.contains(volume) || !suits(*volume, claim) ||
           (node != nullptr && !volume->claim && !selects_node(volume->nodes(), *node));
  });
  const auto rank = [](const Volume* volume) { return std::pair{!volume->claim, volume->size()}; };
  return fitting.empty() ? nullptr : std::ranges::min(fitting, {}, rank);
}

void bind(const Claim& claim, const Volume& volume, Plan& plan) {
  if (volume.claim && volume.claim.uid.empty()) plan.annotate(volume, kReservedAnnotation, json::value(claim.uid));
  plan.patch(volume, {{"spec", {{"claimRef", reference_to_object(claim.key, claim.uid)}}}});
  plan.patch(claim, {{"spec", {{"volumeName", volume.key.name}}}});
}

json::value affinity_to(const Node& node) {
  const json::value by_name{
      {"key", "metadata.name"}, {"operator", "In"}, {"values", json::array(1, json::value(node.key.name))}};
  const json::value term{{"matchFields", json::array(1, by_name)}};
  return {{"required", {{"nodeSelectorTerms", json::array(1, term)}}}};
}

// `spec` lacks only the path and the node affinity.
Result<json::value> built_in_volume(const std::string& name, const std::string& folder, std::string_view provisioner,
                                    json::object spec, const Node& node) {
  const bool is_local = provisioner == api::kLocalProvisioner;
  const std::string root = node.annotation(is_local ? api::kVolumeRootAnnotation : api::kSharedRootAnnotation).string();
  if (root.empty()) return Error{"has no sharedVolumeRoot in its settings"};
  object_at(spec, is_local ? "local" : "hostPath")["path"] = root + "/" + folder;
  if (is_local) spec["nodeAffinity"] = affinity_to(node);
  json::value volume = new_document({Volume::kKind, "", name}, {{"spec", std::move(spec)}});
  annotations_in(volume)[api::kProvisionerAnnotation] = provisioner;
  return volume;
}

// Whether a volume that is made for the claim is deleted with the pod.
bool goes_with(const Claim& claim, const Pod& pod, const Cluster& cluster) {
  const StorageClass* storage_class = class_of(claim, cluster);
  return storage_class != nullptr && storage_class->deletes_ephemeral_volumes &&
         !pod.ephemeral_volume_of(claim.key).empty();
}

Result<void> provision(const Claim& claim, const Pod& pod, const Node& node, const Cluster& cluster, Plan& plan) {
  const StorageClass* storage_class = class_of(claim, cluster);
  const std::string_view provisioner = provisioner_of(storage_class);
  if (provisioner.empty() || claim.selector) return Error{"has no volume that fits the claim " + claim.key.name};
  if (const Node* awaited = awaited_since_restore(cluster))
    return Error{"makes no volume until the node " + awaited->key.name + " has told of those from after the backup"};

  const std::string name = "pvc-" + claim.uid;
  json::object spec{{"accessModes", claim.access_modes.value()}, {"capacity", {{"storage", claim.size.value()}}}};
  spec.insert({{"storageClassName", storage_class->key.name}, {"claimRef", reference_to_object(claim.key, claim.uid)}});
  const bool is_ephemeral = goes_with(claim, pod, cluster);
  const std::string folder =
      is_ephemeral ? manifests::ephemeral_folder_name(pod.uid).append("/").append(pod.ephemeral_volume_of(claim.key))
                   : name;
  if (is_ephemeral) spec["persistentVolumeReclaimPolicy"] = "Delete";
  auto volume = built_in_volume(name, folder, provisioner, std::move(spec), node);
  if (!volume) return volume.error();
  if (is_ephemeral) annotations_in(*volume)[manifests::kDeletedWithAnnotation] = pod.uid;
  if (provisioner == api::kSharedProvisioner && cluster.has_used_shared_volume())
    annotations_in(*volume)[api::kSharedRootUsedAnnotation] = "true";
  plan.create(std::move(*volume));
  plan.patch(claim, {{"spec", {{"volumeName", name}}}});
  return {};
}

Result<void> check_owner(const Claim& claim, const Pod& pod, const Cluster& cluster) {
  if (claim.controller.uid == pod.uid) return {};
  if (!pod.ephemeral_volume_of(claim.key).empty())
    return Error{"waits for the claim " + claim.key.name + " to be deleted, since it was not made for this pod"};
  // The other pod may be privileged, and may have come after this one was admitted.
  if (const Pod* owner = cluster.find_uid<Pod>(claim.controller.uid); owner != nullptr && is_marked_confined(pod))
    return Error{"may not give it the claim " + claim.key.name + ", which belongs to the pod " + owner->key.name};
  return {};
}

// A pod that is being deleted counts, since it still has its files open.
Result<void> check_sharing(const Claim& claim, const Pod& pod, const Node& node, const Cluster& cluster) {
  if (claim.has_mode("ReadWriteMany") || claim.has_mode("ReadOnlyMany")) return {};
  for (const Pod* user : cluster.pods_using(claim.key)) {
    if (user == &pod || !user->is_placed) continue;
    if (user->node != node.key.name || claim.has_mode("ReadWriteOncePod"))
      return Error{"cannot have the claim " + claim.key.name + " while the pod " + user->key.name + " has it"};
  }
  return {};
}

}  // namespace

Result<void> check_reach(const Volume& volume, const Claim& claim, const Pod& pod, const Node& node,
                         const Cluster& cluster) {
  const std::string_view first_node =
      manifests::only_node_of(volume.document).empty() ? node_of_volume(volume, pod, cluster) : "";
  if (!selects_node(volume.nodes(), node) || (!first_node.empty() && first_node != node.key.name))
    return Error{"does not hold the volume of the claim " + claim.key.name};
  if (!volume.deleted_with_pod.empty() && volume.deleted_with_pod != pod.uid)
    return Error{"cannot give it the claim " + claim.key.name + ", whose files are deleted with another pod"};
  if (is_marked_confined(pod) && !is_safe_for(volume, claim))
    return Error{"may not give it the volume " + volume.key.name + ", which was not reserved for its claim"};
  if (volume.is_of_shared_class && !node.annotation(api::kSharedRootAnnotation))
    return Error{"has no sharedVolumeRoot in its settings"};
  return {};
}

void rehome(const Volume& volume, const Node& node, std::int64_t moves, Plan& plan) {
  const std::string path = node.annotation(api::kVolumeRootAnnotation).string() + "/" + volume.key.name;
  json::value changes{{"spec", {{"local", {{"path", path}}}, {"nodeAffinity", affinity_to(node)}}}};
  annotations_in(changes)[kMovesAnnotation] = std::to_string(moves);
  plan.patch(volume, std::move(changes));
}

Plan plan_forgotten_move(const Volume& reported, const Node& node, const Cluster& cluster) {
  Plan plan;
  const auto* volume = cluster.find<Volume>("", reported.key.name);
  if (volume == nullptr || !volume->is_of_local_class || reported.moves() <= volume->moves()) return plan;
  rehome(*volume, node, reported.moves(), plan);
  for (const Pod* pod :
       cluster.pods_using({Claim::kKind, std::string{volume->claim.ns}, std::string{volume->claim.name}})) {
    if (!pod->is_placed || pod->node == node.key.name) continue;
    plan.remove(*pod);
    if (!pod->controller)
      plan.note_on(&node,
                   {true, "FoundVolume", pod->key.describe() + " was on its volume's old node; create it again"});
  }
  plan.note_on(&node, {false, "FoundVolume", "The volume " + volume->key.name + " was moved to it after the backup"});
  return plan;
}

bool is_safe_for(const Volume& volume, const Claim& claim) {
  const std::string_view provisioner = volume.annotation(api::kProvisionerAnnotation).text();
  if (!volume.is_host_folder || provisioner == api::kLocalProvisioner || provisioner == api::kSharedProvisioner)
    return true;
  if (volume.claim.uid.empty()) return is_reserved_for(volume, claim);
  return volume.annotation(kReservedAnnotation).text() == volume.claim.uid;
}

const Volume* volume_of(const ObjectKey& claim_key, const Cluster& cluster) {
  const Claim* claim = cluster.find<Claim>(claim_key);
  const Volume* volume = claim != nullptr ? cluster.find<Volume>("", claim->volume_name.text()) : nullptr;
  return volume != nullptr && volume->claim.uid == claim->uid ? volume : nullptr;
}

Plan plan_ephemeral_claims(const Pod& pod, const Cluster& cluster) {
  Plan plan;
  for (const PodVolume& volume : pod.volumes()) {
    if (!volume.claim_template || cluster.find<Claim>(pod.key.ns, volume.claim) != nullptr) continue;
    json::value claim = dependent_of(pod, Claim::kKind, volume.claim, volume.claim_template["metadata"]);
    claim.as_object()["spec"] = volume.claim_template["spec"].value();
    plan.create(std::move(claim));
  }
  return plan;
}

Result<Plan> plan_volumes(const Pod& pod, const Node& node, const Cluster& cluster) {
  Plan plan;
  std::set<const StoredObject*> taken;
  json::value pinned_by;
  if (const auto own = OwnHostPath::of(pod, cluster)) {
    if (!own->node.empty() && own->node != node.key.name)
      return Error{"does not hold its hostPath volume " + own->volume + ", by the ConfigMap " + own->record.name};
    own->record_node(node.key.name, plan);
    pinned_by = own->pin();
  }
  for (const ObjectKey& key : pod.claims()) {
    const Claim* claim = cluster.find<Claim>(key);
    if (claim == nullptr || claim->is_deleting())
      return Error{"waits for the claim " + key.name +
                   (claim == nullptr ? ", which does not exist" : ", which is being deleted")};
    if (VolumeJob::holds(key, cluster)) return Error{"waits for the claim " + key.name + " to be moved or restored"};
    if (!taken.insert(claim).second) continue;
    Result<void> outcome = check_owner(*claim, pod, cluster);
    if (outcome) outcome = check_sharing(*claim, pod, node, cluster);
    if (!outcome) return outcome.error();
    const Volume* volume = volume_of(key, cluster);
    if (volume != nullptr) {
      outcome = check_reach(*volume, *claim, pod, node, cluster);
    } else if (!waits_for_a_pod(*claim, cluster) || !unsupported_in(*claim).empty()) {
      outcome = Error{"waits for the claim " + key.name + " to be bound; see its events"};
    } else if (volume = best_volume(*claim, &node, taken, cluster); volume != nullptr) {
      taken.insert(volume);
      outcome = check_reach(*volume, *claim, pod, node, cluster);
      bind(*claim, *volume, plan);
    } else {
      outcome = provision(*claim, pod, node, cluster, plan);
    }
    if (!outcome) return outcome.error();
    if (volume != nullptr
            ? record_use(*volume, key, pod, node.key.name, cluster, plan)
            : provisioner_of(class_of(*claim, cluster)) == api::kLocalProvisioner && !goes_with(*claim, pod, cluster))
      pinned_by = key.name;
  }
  if (pinned_by != pod.annotation(manifests::kPinnedAnnotation).value())
    plan.annotate(pod, manifests::kPinnedAnnotation, pinned_by);
  return plan;
}

std::optional<json::value> recovered_volume(const Volume& reported, const Node& node, const Cluster& cluster) {
  const std::string& name = reported.key.name;
  const std::string_view provisioner = reported.annotation(api::kProvisionerAnnotation).text();
  if (!name.starts_with("pvc-") || !reported.deleted_with_pod.empty() || cluster.find<Volume>("", name) != nullptr ||
      (provisioner != api::kLocalProvisioner && provisioner != api::kSharedProvisioner))
    return std::nullopt;
  json::object spec{{"claimRef", {{"namespace", reported.claim.ns}, {"name", reported.claim.name}}}};
  for (const char* field : {"accessModes", "capacity", "storageClassName"})
    spec[field] = reported.spec()[field].value();
  auto volume = built_in_volume(name, name, provisioner, std::move(spec), node);
  if (!volume) return std::nullopt;
  if (reported.annotation(api::kFolderMadeAnnotation)) annotations_in(*volume)[api::kFolderMadeAnnotation] = "true";
  return std::move(*volume);
}

Plan plan_binding(const Claim& claim, const Cluster& cluster) {
  Plan plan;
  if (const std::string why = unsupported_in(claim); !why.empty()) {
    plan.warn("ProvisioningFailed", why);
  } else if (const Volume* free = best_volume(claim, nullptr, {}, cluster);
             free != nullptr && (free->claim || !waits_for_a_pod(claim, cluster))) {
    bind(claim, *free, plan);
  } else if (claim.phase != "Pending") {
    plan.set_status(claim, {{"phase", "Lost"}});
  } else if (!waits_for_a_pod(claim, cluster)) {
    plan.warn("FailedBinding", "No volume fits, and the class " + quote(claim.storage_class.text()) +
                                   " makes none; the built-in classes are local and shared");
  }
  return plan;
}

}  // namespace podkeeper::coordinator
