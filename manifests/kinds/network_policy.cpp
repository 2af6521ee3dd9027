#include "manifests/kinds/kind.h"

namespace podkeeper::manifests {

extern constinit const Kind kNetworkPolicy{
    .name = "NetworkPolicy",
    .api_version = "networking.k8s.io/v1",
    .plural = "networkpolicies",
    .short_name = "netpol",
    .use = Use::kInCluster,
};

}  // namespace podkeeper::manifests
