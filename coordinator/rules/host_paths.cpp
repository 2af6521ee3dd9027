#include "coordinator/rules/host_paths.h"

#include "api/node/node_protocol.h"
#include "coordinator/rules/volumes.h"
#include "manifests/objects/failover.h"
#include "manifests/values/host_paths.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::string_view kNodeRecordPrefix = "podkeeper-node-of-";

bool says_shared(const StoredObject* item) {
  return item != nullptr && item->annotation(kSharedHostPathsAnnotation).text() == "true";
}

const StoredObject* stateful_set_in(const Cluster& cluster, const StoredObject& pod) {
  return cluster.find_uid(manifests::stateful_set_of(pod.document)["uid"].text());
}

bool is_shared(const StoredObject& volume, const StoredObject& pod, const Cluster& cluster) {
  return (!volume.spec()["hostPath"] && !volume.spec()["local"]) || says_shared(&volume) ||
         volume.annotation(api::kProvisionerAnnotation).text() == api::kSharedProvisioner ||
         says_shared(stateful_set_in(cluster, pod));
}

// `volume` is one of the pod's own list.
bool can_write(const StoredObject& pod, JsonView volume) {
  return !volume["persistentVolumeClaim"]["readOnly"].is_true() &&
         !manifests::writable_mounts(pod.document, volume["name"].text()).empty();
}

bool can_write_claim(const StoredObject& pod, std::string_view claim) {
  return std::ranges::any_of(pod.spec()["volumes"].items(), [&](JsonView volume) {
    return volume["persistentVolumeClaim"]["claimName"].text() == claim && can_write(pod, volume);
  });
}

}  // namespace

std::string_view node_of_volume(const StoredObject& volume, const StoredObject& pod, const Cluster& cluster) {
  if (const std::string_view node = manifests::only_node_of(volume.document); !node.empty()) return node;
  return is_shared(volume, pod, cluster) ? "" : volume.annotation(kVolumeNodeAnnotation).text();
}

bool has_one_folder(const StoredObject& volume, const StoredObject& pod, const Cluster& cluster) {
  return is_shared(volume, pod, cluster) || node_of_volume(volume, pod, cluster) == pod.node;
}

bool settle_volume(const StoredObject& volume, const ObjectKey& claim, const StoredObject& pod, const std::string& node,
                   const Cluster& cluster, Plan& plan) {
  if (is_shared(volume, pod, cluster) || !node_of_volume(volume, pod, cluster).empty() ||
      !can_write_claim(pod, claim.name))
    return false;
  plan.set_metadata(volume, "annotations", {{kVolumeNodeAnnotation, node}});
  return true;
}

std::optional<OwnHostPath> OwnHostPath::of(const StoredObject& pod, const Cluster& cluster) {
  for (const JsonView volume : pod.spec()["volumes"].items()) {
    if (!volume["hostPath"] || !can_write(pod, volume)) continue;
    // By its label too, for a pod that is between two sets.
    const StoredObject* set = stateful_set_in(cluster, pod);
    if (pod.is_mirror() || (set == nullptr && !pod.labels()[manifests::kPodNameLabel]) || says_shared(set)) break;
    const ObjectKey record{"ConfigMap", pod.key.ns, std::string{kNodeRecordPrefix} + pod.key.name};
    const StoredObject* known = cluster.find(record);
    return OwnHostPath{volume["name"].string(), known != nullptr ? (*known)["data"]["node"].string() : "", record};
  }
  return std::nullopt;
}

void OwnHostPath::settle(const std::string& first_node, Plan& plan) const {
  if (!node.empty()) return;
  plan.put({{"apiVersion", "v1"},
            {"kind", record.kind},
            {"metadata", {{"name", record.name}, {"namespace", record.ns}}},
            {"data", {{"node", first_node}}}});
}

std::optional<ObjectKey> pod_of_node_record(const ObjectKey& key) {
  if (key.kind != "ConfigMap" || !key.name.starts_with(kNodeRecordPrefix)) return std::nullopt;
  return ObjectKey{"Pod", key.ns, key.name.substr(kNodeRecordPrefix.size())};
}

void pin_where_it_is(const StoredObject& pod, const Cluster& cluster, Plan& plan) {
  if (!pod.spec()["volumes"] || !pod.status()["startTime"]) return;
  const StoredObject* ns = cluster.find({"Namespace", "", pod.key.ns});
  if (ns == nullptr || ns->is_deleting()) return;
  std::string pin;
  if (const auto own = OwnHostPath::of(pod, cluster)) {
    own->settle(pod.node, plan);
    pin = own->pin();
  }
  if (pod.annotation(manifests::kPinnedAnnotation)) return;
  for (const ObjectKey& key : pod.claims()) {
    const StoredObject* claim = cluster.find(key);
    const StoredObject* volume = claim != nullptr ? volume_of(*claim, cluster) : nullptr;
    if (volume != nullptr &&
        (settle_volume(*volume, key, pod, pod.node, cluster, plan) || !node_of_volume(*volume, pod, cluster).empty()))
      pin = key.name;
  }
  // A node renews no lease for a pinned pod, and so would stop one that has a lease. The records hold its successor.
  if (!pin.empty() && !manifests::lease_of(pod.document))
    plan.set_metadata(pod, "annotations", {{manifests::kPinnedAnnotation, pin}});
}

}  // namespace podkeeper::coordinator
