#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace podkeeper::manifests {

// On a volume that could be on several nodes: the one of its first use.
inline constexpr std::string_view kVolumeNodeAnnotation = "podkeeper/node";

// The mounts by which the containers of a pod, or of a pod template, can write to one of its volumes.
std::vector<JsonView> writable_mounts(JsonView pod, std::string_view volume);
// A hostPath that both pods or templates can write to; or nothing.
std::string common_host_path(JsonView pod, JsonView other);

// The node on whose own disk a PersistentVolume is, by its affinity; or nothing.
std::string_view only_node_of(JsonView volume);
// The same, or else the node of its first use.
std::string_view home_node_of(JsonView volume);

}  // namespace podkeeper::manifests
