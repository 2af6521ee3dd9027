#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

// What binds the pod's claims so that it can run on the node, and says whether they tie it there; or why it cannot.
Result<Plan> plan_volumes(const StoredObject& pod, const StoredObject& node, const Cluster& cluster);

// A volume that the node knows and a restored cluster does not, reserved for the next claim of its old claim's name.
// Only its names and size are taken on the node's word. Nothing, if it is known or not of a built-in class.
std::optional<json::value> recovered_volume(JsonView reported, const StoredObject& node, const Cluster& cluster);

// Null unless the two are bound to each other.
const StoredObject* volume_of(const StoredObject& claim, const Cluster& cluster);

}  // namespace podkeeper::coordinator
