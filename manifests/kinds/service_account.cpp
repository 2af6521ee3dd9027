#include "manifests/kinds/kind.h"

namespace podkeeper::manifests {

extern constinit const Kind kServiceAccount{
    .name = "ServiceAccount",
    .api_version = "v1",
    .plural = "serviceaccounts",
    .short_name = "sa",
    .use = Use::kInCluster,
};

}  // namespace podkeeper::manifests
