// The names that the coordinator and the agent must agree on for a pod's `ephemeral` volumes.
#pragma once

#include "base/json.h"

namespace podkeeper::manifests {

// On a PersistentVolume: the uid of the pod that it was made for, and that its files are deleted with.
inline constexpr std::string_view kDeletedWithAnnotation = "podkeeper/deleted-with-pod";

// Among a node's `local` volumes, the folder that has one for each of the pod's.
inline std::string ephemeral_folder_name(std::string_view pod_uid) { return "ephemeral-" + std::string{pod_uid}; }

// Empty unless the volume names a claim, or is ephemeral and so has one made for it.
inline std::string claim_name_of(JsonView volume, const std::string& pod_name) {
  return volume["ephemeral"] ? pod_name + "-" + volume["name"].string()
                             : volume["persistentVolumeClaim"]["claimName"].string();
}

}  // namespace podkeeper::manifests
