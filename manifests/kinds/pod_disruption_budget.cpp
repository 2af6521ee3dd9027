#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

void validate_budget(const Field& budget) {
  const Field spec = budget["spec"];
  if (spec["minAvailable"] && spec["maxUnavailable"]) spec.error("cannot have both minAvailable and maxUnavailable");
  for (const char* limit : {"minAvailable", "maxUnavailable"}) check_allowance(spec[limit], false);
  check_label_selector(spec["selector"]);
}

void complete_budget(json::object& budget) {
  object_at(budget, "spec");
  for (const char* count : {"currentHealthy", "desiredHealthy", "disruptionsAllowed", "expectedPods"})
    object_at(budget, "status").emplace(count, 0);
}

Columns budget_columns(const Row& row) {
  const auto limit = [&](const char* field) { return row.spec[field] ? row.spec[field].spelling() : "N/A"; };
  return {row.name(),
          {"Min Available", limit("minAvailable")},
          {"Max Unavailable", limit("maxUnavailable")},
          {"Allowed Disruptions", count_of(row.status["disruptionsAllowed"])},
          row.age()};
}

}  // namespace

extern constinit const Kind kPodDisruptionBudget{
    .name = "PodDisruptionBudget",
    .api_version = "policy/v1",
    .plural = "poddisruptionbudgets",
    .short_name = "pdb",
    .use = Use::kInCluster,
    .validate = validate_budget,
    .complete_stored = complete_budget,
    .columns = budget_columns,
};

}  // namespace podkeeper::manifests
