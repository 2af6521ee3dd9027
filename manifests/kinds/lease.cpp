#include "manifests/kinds/kind.h"

namespace podkeeper::manifests {
namespace {

Columns lease_columns(const Row& row) {
  return {row.name(), {"Holder", row.spec["holderIdentity"].string()}, row.age()};
}

}  // namespace

extern constinit const Kind kLease{
    .name = "Lease",
    .api_version = "coordination.k8s.io/v1",
    .plural = "leases",
    .use = Use::kServerMade,
    .columns = lease_columns,
};

}  // namespace podkeeper::manifests
