// What is known of whether a node is there, and what follows for its pods. All of it is derived from stored objects, so
// a coordinator that dies halfway leaves nothing undone for good.
#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

inline constexpr std::string_view kUnreachableTaint = "node.kubernetes.io/unreachable";
inline constexpr std::string_view kOutOfServiceTaint = "node.kubernetes.io/out-of-service";
// On a node: it may be running StatefulSet pods that were made after the backup which the cluster was restored from.
inline constexpr std::string_view kRestoredAnnotation = "podkeeper/restored";
// On a node that has not joined with a token: which coordinator it is beside.
inline constexpr std::string_view kMachineAnnotation = "podkeeper/machine";

bool is_silent(const StoredObject& node);
// It may have fallen silent since.
bool is_shutting_down(const StoredObject& node);
// On this coordinator's clock, and so never more than the time since it started.
Duration silence_of(const StoredObject& node, const ClusterView& view);
// If it has been given one since it was last heard from.
JsonView out_of_service_taint(const StoredObject& node, const Cluster& cluster);
// A node that may still run such pods, if there is one.
const StoredObject* awaited_since_restore(const Cluster& cluster);
// The silence after which a pod with this lease is surely dead.
Duration silence_for_failover(Duration lease, const Settings& settings);

// It runs on a node that is shutting down, and will end soon without being told to.
bool is_leaving(const StoredObject& pod, const Cluster& cluster);
// It would be Ready, but for that.
bool serves_while_leaving(const StoredObject& pod, const Cluster& cluster);
bool is_on_ready_node(const StoredObject& pod, const Cluster& cluster);
// A pod's conditions, such that it is not Ready while its node is not, and otherwise as the node last said.
json::value conditions_on(const StoredObject& node, JsonView conditions, WallTime now);

// Whether pods that are leaving the node could be running elsewhere soon, as long as the coordinator stays.
bool is_handing_over(const StoredObject& node, const Cluster& cluster);

}  // namespace podkeeper::coordinator
