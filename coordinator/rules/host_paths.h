// A hostPath is another folder on each node, so whatever has written to one must stay there. Pods come and go, so the
// node is on record elsewhere: for a claim on its volume, and for a StatefulSet's own hostPath in a ConfigMap, which
// outlives the set as its claims do.
#pragma once

#include "coordinator/model/plan.h"
#include "manifests/values/host_paths.h"

namespace podkeeper::coordinator {

// On a StatefulSet or a volume: "true" if its host paths lead to the same files on every node.
inline constexpr std::string_view kSharedHostPathsAnnotation = "podkeeper/shared-host-paths";
using manifests::kVolumeNodeAnnotation;

// The one node where the pod finds the volume's files; or nothing, if they are on all or on none yet.
std::string_view node_of_volume(const Volume& volume, const Pod& pod, const Cluster& cluster);
// Whether the volume's folder is one and the same wherever the pod can use it.
bool has_one_folder(const Volume& volume, const Pod& pod, const Cluster& cluster);
// Records the node on the volume, if the pod's use is its first. Returns whether the volume ties the pod to a node.
bool record_use(const Volume& volume, const ObjectKey& claim, const Pod& pod, const std::string& node,
                const Cluster& cluster, Plan& plan);

// What ties a StatefulSet's pod to a node, besides its claims.
struct OwnHostPath {
  std::string volume;  // The first hostPath volume that the pod can write to.
  std::string node;    // Empty until the first pod of its name has been placed.
  ObjectKey record;

  static std::optional<OwnHostPath> of(const Pod& pod, const Cluster& cluster);
  // The value for kPinnedAnnotation.
  std::string pin() const { return "hostPath/" + volume; }
  void record_node(const std::string& first_node, Plan& plan) const;
};
// The pod whose node this ConfigMap records, if it is such a record.
std::optional<ObjectKey> pod_of_node_record(const ObjectKey& key);

// Makes these records for a pod that runs without them. It was placed by an earlier release, or while its paths counted
// as shared, or its ConfigMap was deleted, as by `kubectl delete configmaps --all`.
void pin_where_it_is(const Pod& pod, const Cluster& cluster, Plan& plan);

}  // namespace podkeeper::coordinator
