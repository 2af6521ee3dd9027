#include "manifests/kinds/kind.h"

namespace podkeeper::manifests {

// It is not supported, but `kubectl apply --prune` prunes nothing unless it can list this kind too.
extern constinit const Kind kReplicationController{
    .name = "ReplicationController",
    .api_version = "v1",
    .plural = "replicationcontrollers",
    .use = Use::kServerMade,
    .is_always_empty = true,
};

}  // namespace podkeeper::manifests
