// What the coordinator stamps on a StatefulSet's pod, so that both it and the pod's node know what a failure allows.
#pragma once

#include "base/time.h"
#include "manifests/kinds/kind.h"
#include "manifests/values/host_paths.h"

namespace podkeeper::manifests {

// On a set, and from there on each new pod: a duration, or "never".
inline constexpr std::string_view kFailoverAnnotation = "podkeeper/failover-after";
// On a pod, from its placement: the claim whose volume only that node can reach, or hostPath/VOLUME.
inline constexpr std::string_view kPinnedAnnotation = "podkeeper/pinned-by";
// On a pod: that it need not wait for higher ordinals to stop.
inline constexpr std::string_view kParallelAnnotation = "podkeeper/parallel";
inline constexpr std::string_view kPodNameLabel = "statefulset.kubernetes.io/pod-name";

inline constexpr Duration kShortestRenewalPeriod = 500ms;

// The kind that an owner reference names, if it is one that we serve. Other API groups have kinds of the same names.
const Kind* kind_of_owner(JsonView reference);
// The reference to the StatefulSet that controls the pod, if one does.
JsonView stateful_set_of(JsonView pod);
// Whether another pod of its name and claims could be started on another node.
bool is_movable(JsonView pod);
// How long the pod may run without a reply from the coordinator; absent if for ever.
std::optional<Duration> lease_of(JsonView pod);

// What is wrong with a lease of this length for such a pod, or nothing.
std::string lease_problem(Duration lease, JsonView pod_spec, Duration renewal_period);
// Checks the failover annotation of any object. `is_assigned` is false for one that a node runs from its own directory.
void check_failover(const Field& object, bool is_assigned);

}  // namespace podkeeper::manifests
