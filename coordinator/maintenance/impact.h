// What the reboot of a node would cost, and what a roll can do to lessen that.
#pragma once

#include "api/maintenance/status.h"
#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// What may be taken off a node before its reboot.
enum class Means : std::uint8_t { kNothing, kPods, kPodsAndVolumes };

inline Means means_of(const api::RollRequest& request) {
  return request.moves_volumes ? Means::kPodsAndVolumes : Means::kPods;
}

// How the pod could get to another node, if there is one for it.
api::PodFate way_out_for(const Pod& pod, Means means, const Cluster& cluster);
// Whether the node could take the pod in that way.
bool can_take(const Node& node, const Pod& pod, api::PodFate::Way way, const Cluster& cluster);
// way_out_for(), unless no node can take the pod. A claim goes to one of the `avoided` nodes only if it must.
api::PodFate fate_of(const Pod& pod, Means means, const Cluster& cluster, const std::set<std::string>& avoided = {});

api::RebootImpact impact_of(const Node& node, Means means, const ClusterView& view,
                            const std::set<std::string>& avoided = {});
// Why a roll must not go ahead with that impact; or nothing.
std::string refusal_of(const api::RebootImpact& impact, const api::RollRequest& request, const Cluster& cluster);

// The plan looks again when a pod will have been ready for long enough.
std::vector<api::WorkloadSummary> workloads_of(const ClusterView& view, Plan& plan);
// The key under which that lists the pod's set.
ObjectKey workload_key_of(const Pod& pod, const Cluster& cluster);

// How many of the nodes should run one.
std::int64_t coordinators_in(const Cluster& cluster);

}  // namespace podkeeper::coordinator
