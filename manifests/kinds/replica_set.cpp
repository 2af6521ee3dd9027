#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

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
    .validate = [](const Field& set) { check_pod_set(set["spec"]); },
    .complete_stored = [](json::object& set) { complete_pod_set(set); },
    .columns = replica_set_columns,
    .selectable_fields = "status.replicas",
    .template_path = kUsualTemplatePath,
    .has_replicas = true,
};

}  // namespace podkeeper::manifests
