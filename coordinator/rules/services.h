#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// On a slice: the EndpointState of each withdrawn pod, by its uid, as JSON. The slice's conditions cannot express that.
inline constexpr std::string_view kWithdrawnAnnotation = "podkeeper/withdrawn";
// On a slice: when its Service's ConnectionHold began.
inline constexpr std::string_view kHeldSinceAnnotation = "podkeeper/connections-held-since";

// Whether a ReplicaSet's stopping pod is the last of a Service, and should serve on until its replacement is ready.
bool should_await_replacement(const Pod& pod, const Cluster& cluster);

// What kHeldSinceAnnotation is to say, given the pods that are in the Service's slices.
std::optional<WallTime> held_since(const Service& service, const Pods& pods, const ClusterView& view, Plan& plan);
std::optional<api::ConnectionHold> hold_for_nodes(const Service& service, const ClusterView& view);
// Whether a new connection would reach a pod that is not stopping.
bool is_served(const Service& service, const Cluster& cluster);

// The Service together with its slices, as the nodes are sent it.
api::Service service_for_nodes(const Service& service, const Cluster& cluster);

}  // namespace podkeeper::coordinator
