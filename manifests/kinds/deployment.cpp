#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

void validate_deployment(const Field& deployment) {
  const Field spec = deployment["spec"];
  check_pod_set(spec);
  check_not_negative(spec["revisionHistoryLimit"]);
  forbid(spec["selector"]["matchLabels"]["pod-template-hash"],
         "here: the Deployment gives each of its ReplicaSets its own");
  if (spec["progressDeadlineSeconds"].integer() <= spec["minReadySeconds"].integer().value_or(0))
    spec["progressDeadlineSeconds"].error("must be more than minReadySeconds");
  const Field rolling = spec["strategy"]["rollingUpdate"];
  if (spec["strategy"]["type"].text() == "Recreate") forbid(rolling, "with the strategy Recreate");
  const auto unavailable = check_allowance(rolling["maxUnavailable"], false);
  if (check_allowance(rolling["maxSurge"], true) == 0 && unavailable == 0)
    rolling["maxUnavailable"].error("cannot be 0 while maxSurge is 0, or no pod could ever be replaced");
}

void complete_deployment(json::object& deployment) {
  json::object& strategy = object_at(complete_pod_set(deployment), "strategy");
  if (strategy.emplace("type", "RollingUpdate").first->value() == "RollingUpdate")
    object_at(strategy, "rollingUpdate").insert({{"maxSurge", "25%"}, {"maxUnavailable", "25%"}});
}

Columns deployment_columns(const Row& row) {
  return {row.name(),
          {"Ready", count_of(row.status["readyReplicas"]) + "/" + count_of(row.spec["replicas"])},
          {"Up-to-date", count_of(row.status["updatedReplicas"])},
          {"Available", count_of(row.status["availableReplicas"])},
          row.age(),
          row.of_containers("Containers", "name"),
          row.of_containers("Images", "image"),
          row.selector()};
}

}  // namespace

extern constinit const Kind kDeployment{
    .name = "Deployment",
    .api_version = "apps/v1",
    .plural = "deployments",
    .short_name = "deploy",
    .use = Use::kInCluster,
    .validate = validate_deployment,
    .complete_stored = complete_deployment,
    .columns = deployment_columns,
    .template_path = kUsualTemplatePath,
    .has_replicas = true,
};

}  // namespace podkeeper::manifests
