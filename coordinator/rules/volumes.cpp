// Binds claims to volumes, and makes the volumes of the built-in classes. Nothing here ever deletes data.
#include "coordinator/rules/volumes.h"

#include "api/node/node_protocol.h"
#include "coordinator/engine/admission.h"
#include "coordinator/kinds/controllers.h"
#include "coordinator/rules/affinity.h"
#include "coordinator/rules/host_paths.h"
#include "coordinator/rules/node_health.h"
#include "manifests/objects/failover.h"
#include "manifests/values/selector.h"

namespace podkeeper::coordinator {
namespace {

bool has_mode(const StoredObject& item, std::string_view mode) {
  return std::ranges::count(item.spec()["accessModes"].strings(), mode) > 0;
}

manifests::Quantity size_of(const StoredObject& volume) {
  return manifests::amount_of(volume.spec()["capacity"]["storage"]);
}

const StoredObject* class_of(const StoredObject& claim, const Cluster& cluster) {
  return cluster.find({"StorageClass", "", claim.spec()["storageClassName"].string()});
}

std::string_view provisioner_of(const StoredObject* storage_class) {
  const std::string_view name = storage_class != nullptr ? (*storage_class)["provisioner"].text() : "";
  return name == api::kLocalProvisioner || name == api::kSharedProvisioner ? name : "";
}

bool waits_for_a_pod(const StoredObject& claim, const Cluster& cluster) {
  const StoredObject* storage_class = class_of(claim, cluster);
  return storage_class != nullptr && !claim.spec()["volumeName"] &&
         (!provisioner_of(storage_class).empty() ||
          (*storage_class)["volumeBindingMode"].text() == "WaitForFirstConsumer");
}

std::string unsupported_in(const StoredObject& claim) {
  for (const char* field : {"dataSource", "dataSourceRef"}) {
    if (claim.spec()[field]) return std::string{field} + " is not supported";
  }
  return claim.spec()["volumeMode"].text() == "Block" ? "volumeMode Block is not supported" : "";
}

bool is_reserved_for(const StoredObject& volume, const StoredObject& claim) {
  const JsonView reference = volume.spec()["claimRef"];
  return reference["name"].text() == claim.key.name && reference["namespace"].text() == claim.key.ns &&
         (reference["uid"].text().empty() || reference["uid"].text() == claim.uid);
}

bool suits(const StoredObject& volume, const StoredObject& claim) {
  const JsonView wanted = claim.spec();
  const bool is_named = wanted["volumeName"].text() == volume.key.name;
  if (volume.is_deleting() || (wanted["volumeName"] && !is_named) || volume.spec()["volumeMode"].text() == "Block" ||
      size_of(volume) < manifests::amount_of(wanted["resources"]["requests"]["storage"]) ||
      !std::ranges::all_of(wanted["accessModes"].strings(),
                           [&](const std::string& mode) { return has_mode(volume, mode); }))
    return false;
  if (volume.spec()["claimRef"]) return is_reserved_for(volume, claim);
  return (!wanted["storageClassName"] ||
          wanted["storageClassName"].text() == volume.spec()["storageClassName"].text()) &&
         (is_named || manifests::Selector::of(wanted["selector"]).matches(volume.labels()));
}

// One that is reserved for it, or else the smallest. With a node, only the free ones that it can reach.
const StoredObject* best_volume(const StoredObject& claim, const StoredObject* node,
                                const std::set<const StoredObject*>& taken, const Cluster& cluster) {
  StoredObjects fitting = cluster.volumes_for(claim);
  std::erase_if(fitting, [&](const StoredObject* volume) {
    return taken.contains(volume) || !suits(*volume, claim) ||
           (node != nullptr && !volume->spec()["claimRef"] &&
            !selects_node(volume->spec()["nodeAffinity"]["required"], *node));
  });
  const auto rank = [](const StoredObject* volume) { return std::pair{!volume->spec()["claimRef"], size_of(*volume)}; };
  return fitting.empty() ? nullptr : std::ranges::min(fitting, {}, rank);
}

json::value reference_to_claim(const StoredObject& claim) {
  return {{"apiVersion", "v1"},
          {"kind", claim.key.kind},
          {"namespace", claim.key.ns},
          {"name", claim.key.name},
          {"uid", claim.uid}};
}

void bind(const StoredObject& claim, const StoredObject& volume, Plan& plan) {
  plan.patch(volume, {{"spec", {{"claimRef", reference_to_claim(claim)}}}});
  plan.patch(claim, {{"spec", {{"volumeName", volume.key.name}}}});
}

// `spec` has all but its place.
Result<json::value> built_in_volume(const std::string& name, std::string_view provisioner, json::object spec,
                                    const StoredObject& node) {
  const bool is_local = provisioner == api::kLocalProvisioner;
  const std::string root = node.annotation(is_local ? api::kVolumeRootAnnotation : api::kSharedRootAnnotation).string();
  if (root.empty()) return Error{"has no sharedVolumeRoot in its settings"};
  object_at(spec, is_local ? "local" : "hostPath")["path"] = root + "/" + name;
  if (is_local) {
    json::object term;
    array_at(term, "matchFields")
        .push_back(
            {{"key", "metadata.name"}, {"operator", "In"}, {"values", json::array{json::string{node.key.name}}}});
    array_at(object_at(object_at(spec, "nodeAffinity"), "required"), "nodeSelectorTerms").push_back(std::move(term));
  }
  return json::value{{"apiVersion", "v1"},
                     {"kind", "PersistentVolume"},
                     {"metadata", {{"name", name}, {"annotations", {{api::kProvisionerAnnotation, provisioner}}}}},
                     {"spec", std::move(spec)}};
}

Result<void> provision(const StoredObject& claim, const StoredObject& node, const Cluster& cluster, Plan& plan) {
  const StoredObject* storage_class = class_of(claim, cluster);
  const std::string_view provisioner = provisioner_of(storage_class);
  if (provisioner.empty() || claim.spec()["selector"])
    return Error{"has no volume that fits the claim " + claim.key.name};
  if (const StoredObject* awaited = awaited_since_restore(cluster))
    return Error{"makes no volume until the node " + awaited->key.name + " has told of those from after the backup"};

  const std::string name = "pvc-" + claim.uid;
  auto volume = built_in_volume(name, provisioner,
                                {{"accessModes", claim.spec()["accessModes"].value()},
                                 {"capacity", {{"storage", claim.spec()["resources"]["requests"]["storage"].value()}}},
                                 {"storageClassName", storage_class->key.name},
                                 {"claimRef", reference_to_claim(claim)}},
                                node);
  if (!volume) return volume.error();
  if (provisioner == api::kSharedProvisioner && cluster.has_used_shared_volume())
    object_at(object_at(*volume, "metadata"), "annotations")[api::kSharedRootUsedAnnotation] = "true";
  plan.create(std::move(*volume));
  plan.patch(claim, {{"spec", {{"volumeName", name}}}});
  return {};
}

// A pod that is being deleted still has its files open.
Result<void> check_sharing(const StoredObject& claim, const StoredObject& pod, const StoredObject& node,
                           const Cluster& cluster) {
  if (has_mode(claim, "ReadWriteMany") || has_mode(claim, "ReadOnlyMany")) return {};
  for (const StoredObject* user : cluster.pods_using(claim.key)) {
    if (user == &pod || !user->is_placed) continue;
    if (user->node != node.key.name || has_mode(claim, "ReadWriteOncePod"))
      return Error{"cannot have the claim " + claim.key.name + " while the pod " + user->key.name + " has it"};
  }
  return {};
}

Result<void> check_reach(const StoredObject& volume, const StoredObject& claim, const StoredObject& pod,
                         const StoredObject& node, const Cluster& cluster) {
  const std::string_view first_node =
      manifests::only_node_of(volume.document).empty() ? node_of_volume(volume, pod, cluster) : "";
  if (!selects_node(volume.spec()["nodeAffinity"]["required"], node) ||
      (!first_node.empty() && first_node != node.key.name))
    return Error{"does not hold the volume of the claim " + claim.key.name};
  if (volume.annotation(api::kProvisionerAnnotation).text() == api::kSharedProvisioner &&
      !node.annotation(api::kSharedRootAnnotation))
    return Error{"has no sharedVolumeRoot in its settings"};
  return {};
}

}  // namespace

const StoredObject* volume_of(const StoredObject& claim, const Cluster& cluster) {
  const StoredObject* volume = cluster.find({"PersistentVolume", "", claim.spec()["volumeName"].string()});
  return volume != nullptr && volume->spec()["claimRef"]["uid"].text() == claim.uid ? volume : nullptr;
}

Result<Plan> plan_volumes(const StoredObject& pod, const StoredObject& node, const Cluster& cluster) {
  Plan plan;
  std::set<const StoredObject*> taken;
  json::value pinned_by;
  if (const auto own = OwnHostPath::of(pod, cluster)) {
    if (!own->node.empty() && own->node != node.key.name)
      return Error{"does not hold its hostPath volume " + own->volume + ", by the ConfigMap " + own->record.name};
    own->settle(node.key.name, plan);
    pinned_by = own->pin();
  }
  for (const ObjectKey& key : pod.claims()) {
    const StoredObject* claim = cluster.find(key);
    if (claim == nullptr || claim->is_deleting())
      return Error{"waits for the claim " + key.name +
                   (claim == nullptr ? ", which does not exist" : ", which is being deleted")};
    if (!taken.insert(claim).second) continue;
    Result<void> outcome = check_sharing(*claim, pod, node, cluster);
    if (!outcome) return outcome.error();
    const StoredObject* volume = volume_of(*claim, cluster);
    if (volume != nullptr) {
      outcome = check_reach(*volume, *claim, pod, node, cluster);
    } else if (!waits_for_a_pod(*claim, cluster) || !unsupported_in(*claim).empty()) {
      outcome = Error{"waits for the claim " + key.name + " to be bound; see its events"};
    } else if (volume = best_volume(*claim, &node, taken, cluster); volume != nullptr) {
      taken.insert(volume);
      outcome = check_reach(*volume, *claim, pod, node, cluster);
      bind(*claim, *volume, plan);
    } else {
      outcome = provision(*claim, node, cluster, plan);
    }
    if (!outcome) return outcome.error();
    if (volume != nullptr ? settle_volume(*volume, key, pod, node.key.name, cluster, plan) ||
                                !node_of_volume(*volume, pod, cluster).empty()
                          : provisioner_of(class_of(*claim, cluster)) == api::kLocalProvisioner)
      pinned_by = key.name;
  }
  if (pinned_by != pod.annotation(manifests::kPinnedAnnotation).value())
    plan.set_metadata(pod, "annotations", {{manifests::kPinnedAnnotation, pinned_by}});
  return plan;
}

std::optional<json::value> recovered_volume(JsonView reported, const StoredObject& node, const Cluster& cluster) {
  const std::string name = reported["metadata"]["name"].string();
  const JsonView annotations = reported["metadata"]["annotations"];
  const std::string_view provisioner = annotations[api::kProvisionerAnnotation].text();
  if (!name.starts_with("pvc-") || cluster.find({"PersistentVolume", "", name}) != nullptr ||
      (provisioner != api::kLocalProvisioner && provisioner != api::kSharedProvisioner))
    return std::nullopt;
  const JsonView old = reported["spec"];
  json::object spec{
      {"claimRef", {{"namespace", old["claimRef"]["namespace"].text()}, {"name", old["claimRef"]["name"].text()}}}};
  for (const char* field : {"accessModes", "capacity", "storageClassName"}) spec[field] = old[field].value();
  auto volume = built_in_volume(name, provisioner, std::move(spec), node);
  if (!volume) return std::nullopt;
  if (annotations[api::kFolderMadeAnnotation])
    object_at(object_at(*volume, "metadata"), "annotations")[api::kFolderMadeAnnotation] = "true";
  return std::move(*volume);
}

Plan control_claim(const StoredObject& claim, const ClusterView& view) {
  Plan plan;
  const Cluster& cluster = view.cluster;
  if (claim.is_deleting()) {
    if (std::ranges::none_of(cluster.pods_using(claim.key), &StoredObject::is_placed))
      plan.drop_finalizer(claim, kClaimProtection);
  } else if (const StoredObject* volume = volume_of(claim, cluster)) {
    plan.set_status(claim, {{"phase", "Bound"},
                            {"accessModes", volume->spec()["accessModes"].value()},
                            {"capacity", volume->spec()["capacity"].value()}});
  } else if (const std::string why = unsupported_in(claim); !why.empty()) {
    plan.warn("ProvisioningFailed", why);
  } else if (const StoredObject* free = best_volume(claim, nullptr, {}, cluster);
             free != nullptr && (free->spec()["claimRef"] || !waits_for_a_pod(claim, cluster))) {
    bind(claim, *free, plan);
  } else if (claim.status()["phase"].text() != "Pending") {
    plan.set_status(claim, {{"phase", "Lost"}});
  } else if (!waits_for_a_pod(claim, cluster)) {
    plan.warn("FailedBinding", "No volume fits, and the class " + quote(claim.spec()["storageClassName"].text()) +
                                   " makes none; the built-in classes are local and shared");
  }
  return plan;
}

Plan control_volume(const StoredObject& volume, const ClusterView& view) {
  Plan plan;
  const std::string_view claimant = volume.spec()["claimRef"]["uid"].text();
  const bool is_bound = !claimant.empty() && view.cluster.find_uid(claimant) != nullptr;
  plan.set_status(volume, {{"phase", is_bound ? "Bound" : (claimant.empty() ? "Available" : "Released")}});
  if (volume.is_deleting() && !is_bound) plan.drop_finalizer(volume, kVolumeProtection);
  return plan;
}

}  // namespace podkeeper::coordinator
