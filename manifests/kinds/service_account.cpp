#include "manifests/kinds/kind.h"

namespace podkeeper::manifests {

extern constinit const Kind kServiceAccount{
    .name = "ServiceAccount",
    .api_version = "v1",
    .plural = "serviceaccounts",
    .short_name = "sa",
    .use = Use::kInCluster,
    .is_shown_when_deleted = true,
};

}  // namespace podkeeper::manifests
