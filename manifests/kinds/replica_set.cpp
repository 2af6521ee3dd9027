#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

void validate_replica_set(const Field& set) { check_pod_set(set["spec"]); }

void complete_replica_set(json::object& set) { complete_pod_set(set); }

Columns replica_set_columns(const Row& row) {
  return {row.name(),
          {"Desired", count_of(row.spec["replicas"])},
          {"Current", count_of(row.status["replicas"])},
          {"Ready", count_of(row.status["readyReplicas"])},
          row.age(),
          row.of_containers("Containers", "name"),
          row.of_containers("Images", "image"),
          row.selector()};
}

}  // namespace

extern constinit const Kind kReplicaSet{
    .name = "ReplicaSet",
    .api_version = "apps/v1",
    .plural = "replicasets",
    .short_name = "rs",
    .use = Use::kInCluster,
    .validate = validate_replica_set,
    .complete_stored = complete_replica_set,
    .columns = replica_set_columns,
    .has_replicas = true,
};

}  // namespace podkeeper::manifests
