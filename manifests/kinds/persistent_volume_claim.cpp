#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

Columns claim_columns(const Row& row) {
  return {row.name(),
          row.phase(),
          {"Volume", row.spec["volumeName"].string()},
          {"Capacity", row.status["capacity"]["storage"].string()},
          {"Access Modes", access_modes(row.status["accessModes"])},
          {"StorageClass", row.spec["storageClassName"].string()},
          row.age()};
}

}  // namespace

extern constinit const Kind kPersistentVolumeClaim{
    .name = "PersistentVolumeClaim",
    .api_version = "v1",
    .plural = "persistentvolumeclaims",
    .short_name = "pvc",
    .use = Use::kInCluster,
    .validate = [](const Field& claim) { validate_claim_spec(claim["spec"]); },
    .complete_stored = [](json::object& claim) { object_at(claim, "spec").emplace("volumeMode", "Filesystem"); },
    .columns = claim_columns,
    .on_node = OnNode::kClaim,
    .outlives_its_file = true,
    .is_shown_when_deleted = true,
};

}  // namespace podkeeper::manifests
