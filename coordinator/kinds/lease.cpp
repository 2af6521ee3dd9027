#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {
namespace {

ApiResult<void> may_delete_lease(const StoredObject& lease, const Cluster& cluster) {
  if (lease.key.ns != kLeaseNamespace || cluster.find_node(lease.key.name) == nullptr) return {};
  return forbidden(lease.key, "it says when its node was last heard from, and goes with the node");
}

}  // namespace

extern constinit const KindHandler kLeaseHandler{
    .kind = "Lease",
    .make = make_as<Lease>,
    .may_delete = may_delete_lease,
};

}  // namespace podkeeper::coordinator
