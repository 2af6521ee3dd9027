// What is known of whether a node is there, and what follows for its pods. All of it is derived from stored objects, so
// a coordinator that dies halfway leaves nothing undone for good.
#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// For how long the node has not reported. It is on this coordinator's clock, and so never more than its uptime.
Duration silence_of(const Node& node, const ClusterView& view);
// Whether the node was given the out-of-service taint after its last report. An older taint proves nothing.
std::optional<Taint> out_of_service_taint(const Node& node, const Cluster& cluster);
// A node that may still run StatefulSet pods from after the backup that was restored, if there is one.
const Node* awaited_since_restore(const Cluster& cluster);
// The silence after which a pod with this lease is surely dead.
Duration silence_for_failover(Duration lease, const Settings& settings);
// Whether a change to a Node is more than a routine report.
bool is_node_change(const Change& change);

// The pod runs on a node that is shutting down, and will end soon without being deleted.
bool is_leaving(const Pod& pod, const Cluster& cluster);
// The pod would be Ready if its node were not shutting down.
bool serves_while_leaving(const Pod& pod, const Cluster& cluster);
bool is_on_ready_node(const Pod& pod, const Cluster& cluster);
// A pod's conditions, such that it is not Ready while its node is not, and otherwise as the node last reported.
json::value conditions_on(const Node& node, JsonView conditions, WallTime now);

// Whether pods that are leaving the node could be running elsewhere soon, as long as the coordinator stays.
bool is_handing_over(const Node& node, const Cluster& cluster);

}  // namespace podkeeper::coordinator
