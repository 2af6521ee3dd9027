// Where claims' files are, which claims belong together, and where their pods could go.
#pragma once

#include "api/node/tasks.h"
#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

using Folders = std::vector<api::VolumeFolder>;

api::VolumeFolder folder_of(const Volume& volume);
// The one node that has the volume's files; or nothing.
std::string home_of(const Volume& volume);
// The volumes that are bound, are folders, and outlive their pods.
ListOf<Volume> lasting_volumes(const Cluster& cluster);
// The first of those that the pod has on its node's own disk; or null.
const Volume* local_volume_of(const Pod& pod, const Cluster& cluster);
// A Ready node for each backupRepository.
Nodes one_node_per_repository(const Cluster& cluster);

// The claim, with every other that a pod uses beside it. Their files make sense only as of one moment.
Result<Folders> folders_with(const ObjectKey& claim, const Cluster& cluster);
Pods users_of(const Folders& folders, const Cluster& cluster);

// Why the pod's successor could not run on the node, with or without its local claims having been moved there; or
// nothing. It follows the node's name in a sentence.
std::string relocation_refusal(const Pod& pod, const Node& node, bool brings_claims, const Cluster& cluster);
// The same for all the pods of these claims, as a whole sentence.
std::string move_refusal(const Folders& folders, const Node& to, const Cluster& cluster);

// A warning for each claim whose files are on the node alone.
Diagnostics only_copies_on(const StoredObject& node, const Cluster& cluster);

}  // namespace podkeeper::coordinator
