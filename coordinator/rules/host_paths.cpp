#include "coordinator/rules/host_paths.h"

#include "coordinator/rules/volumes.h"
#include "manifests/objects/failover.h"
#include "manifests/values/host_paths.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::string_view kNodeRecordPrefix = "podkeeper-node-of-";

bool is_marked_shared(const StoredObject* item) {
  return item != nullptr && item->annotation(kSharedHostPathsAnnotation).text() == "true";
}

bool is_shared(const Volume& volume, const Pod& pod, const Cluster& cluster) {
  return !volume.is_host_folder || is_marked_shared(&volume) || volume.is_of_shared_class ||
         is_marked_shared(cluster.find_uid(pod.stateful_set().uid));
}

bool can_write(const Pod& pod, const PodVolume& volume) {
  return !volume.is_read_only_claim && !manifests::writable_mounts(pod.document, volume.name).empty();
}

}  // namespace

std::string_view node_of_volume(const Volume& volume, const Pod& pod, const Cluster& cluster) {
  if (const std::string_view node = manifests::only_node_of(volume.document); !node.empty()) return node;
  return is_shared(volume, pod, cluster) ? "" : volume.annotation(kVolumeNodeAnnotation).text();
}

bool has_one_folder(const Volume& volume, const Pod& pod, const Cluster& cluster) {
  return is_shared(volume, pod, cluster) || node_of_volume(volume, pod, cluster) == pod.node;
}

bool record_use(const Volume& volume, const ObjectKey& claim, const Pod& pod, const std::string& node,
                const Cluster& cluster, Plan& plan) {
  // The pod's successor gets a new one, wherever it goes.
  if (!volume.deleted_with_pod.empty()) return false;
  if (!node_of_volume(volume, pod, cluster).empty()) return true;
  const auto writes = [&](const PodVolume& source) { return source.claim == claim.name && can_write(pod, source); };
  if (is_shared(volume, pod, cluster) || std::ranges::none_of(pod.volumes(), writes)) return false;
  plan.annotate(volume, kVolumeNodeAnnotation, json::value(node));
  return true;
}

std::optional<OwnHostPath> OwnHostPath::of(const Pod& pod, const Cluster& cluster) {
  for (const PodVolume& volume : pod.volumes()) {
    if (!volume.is_host_path || !can_write(pod, volume)) continue;
    // The label also counts, for a pod whose set was deleted and that the next set has not adopted yet.
    const StoredObject* set = cluster.find_uid(pod.stateful_set().uid);
    if (pod.is_mirror() || (set == nullptr && !pod.labels()[manifests::kPodNameLabel]) || is_marked_shared(set)) break;
    const ObjectKey record{"ConfigMap", pod.key.ns, std::string{kNodeRecordPrefix} + pod.key.name};
    const auto* known = cluster.find<ConfigMap>(record);
    return OwnHostPath{std::string{volume.name}, std::string{known != nullptr ? known->value_of("node") : ""}, record};
  }
  return std::nullopt;
}

void OwnHostPath::record_node(const std::string& first_node, Plan& plan) const {
  if (node.empty()) plan.put(new_document(record, {{"data", {{"node", first_node}}}}));
}

std::optional<ObjectKey> pod_of_node_record(const ObjectKey& key) {
  if (!key.name.starts_with(kNodeRecordPrefix)) return std::nullopt;
  return ObjectKey{"Pod", key.ns, key.name.substr(kNodeRecordPrefix.size())};
}

void pin_where_it_is(const Pod& pod, const Cluster& cluster, Plan& plan) {
  if (pod.volumes().empty() || !pod.has_started()) return;
  const StoredObject* ns = cluster.find_namespace(pod.key.ns);
  if (ns == nullptr || ns->is_deleting()) return;
  std::string pin;
  if (const auto own = OwnHostPath::of(pod, cluster)) {
    own->record_node(pod.node, plan);
    pin = own->pin();
  }
  if (pod.annotation(manifests::kPinnedAnnotation)) return;
  for (const ObjectKey& key : pod.claims()) {
    const Volume* volume = volume_of(key, cluster);
    if (volume != nullptr && record_use(*volume, key, pod, pod.node, cluster, plan)) pin = key.name;
  }
  // A node renews no lease for a pinned pod, and so would stop one that has one. The records still pin its successor.
  if (!pin.empty() && !manifests::lease_of(pod.document))
    plan.annotate(pod, manifests::kPinnedAnnotation, json::value(pin));
}

}  // namespace podkeeper::coordinator
