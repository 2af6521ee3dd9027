#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// Whether anybody may have the volume by this claim. A host's folder could be any of its files, so that must be one
// which podkeeper made, or which an administrator reserved for the claim.
bool is_safe_for(const Volume& volume, const Claim& claim);

// Why the node cannot give the pod this volume of its claim.
Result<void> check_reach(const Volume& volume, const Claim& claim, const Pod& pod, const Node& node,
                         const Cluster& cluster);
// Has a volume of the class `local` be on that node, in one write.
void rehome(const Volume& volume, const Node& node, std::int64_t moves, Plan& plan);
// Does so, and lets its pods follow, if the node has been given the volume since the backup that the cluster is from.
Plan plan_forgotten_move(const Volume& reported, const Node& node, const Cluster& cluster);

// Makes the claims that the pod's ephemeral volumes lack. The pod owns them, so they are deleted with it.
Plan plan_ephemeral_claims(const Pod& pod, const Cluster& cluster);

// The plan that binds the pod's claims for that node, and pins the pod if they tie it there; or why it cannot go there.
Result<Plan> plan_volumes(const Pod& pod, const Node& node, const Cluster& cluster);

// For a claim that has no volume: binds it, if it need not wait for a pod and one fits, or says why not.
Plan plan_binding(const Claim& claim, const Cluster& cluster);

// A volume that the node knows and a restored cluster does not, reserved for the next claim of its old claim's name.
// The node is trusted only for names and sizes. There is none if the cluster has it, or its class is not built in.
std::optional<json::value> recovered_volume(const Volume& reported, const Node& node, const Cluster& cluster);

// Null unless the claim exists, and it and its volume are bound to each other.
const Volume* volume_of(const ObjectKey& claim_key, const Cluster& cluster);

}  // namespace podkeeper::coordinator
