#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

// A revision's name is the set's and 11 more, and has to fit in a label.
constexpr std::size_t kLongestStatefulSetName = 52;

void validate_stateful_set(const Field& set) {
  const Field spec = set["spec"];
  if (set["metadata"]["name"].text().size() > kLongestStatefulSetName)
    set["metadata"]["name"].error("must be at most 52 characters, or its pods' labels would be too long");
  std::set<std::string> claims;
  for (const Field& claim : spec["volumeClaimTemplates"].items()) {
    check_name(claim["metadata"]["name"], dns_label_problem);
    claims.insert(claim["metadata"]["name"].string());
    validate_claim_spec(claim["spec"]);
  }
  check_pod_set(spec, std::move(claims));
  check_name(spec["serviceName"], dns_label_problem);
  check_not_negative(spec["ordinals"]["start"]);
  const Field rolling = spec["updateStrategy"]["rollingUpdate"];
  if (spec["updateStrategy"]["type"].text() == "OnDelete") forbid(rolling, "with the strategy OnDelete");
  check_not_negative(rolling["partition"]);
}

void complete_stateful_set(json::object& set) {
  json::object& spec = complete_pod_set(set);
  json::object& strategy = object_at(spec, "updateStrategy");
  if (strategy.emplace("type", "RollingUpdate").second || strategy.contains("rollingUpdate"))
    object_at(strategy, "rollingUpdate").emplace("partition", 0);
  object_at(set, "status").emplace("availableReplicas", 0);
  object_at(spec, "persistentVolumeClaimRetentionPolicy").insert({{"whenDeleted", "Retain"}, {"whenScaled", "Retain"}});
  if (!spec.contains("volumeClaimTemplates")) return;
  for (json::value& claim : array_at(spec, "volumeClaimTemplates")) {
    claim.as_object().insert({{"apiVersion", "v1"}, {"kind", "PersistentVolumeClaim"}});
    object_at(claim, "spec").emplace("volumeMode", "Filesystem");
    object_at(claim, "status").emplace("phase", "Pending");
  }
}

Columns stateful_set_columns(const Row& row) {
  return {row.name(),
          {"Ready", count_of(row.status["readyReplicas"]) + "/" + count_of(row.spec["replicas"])},
          row.age(),
          row.of_containers("Containers", "name"),
          row.of_containers("Images", "image")};
}

}  // namespace

extern constinit const Kind kStatefulSet{
    .name = "StatefulSet",
    .api_version = "apps/v1",
    .plural = "statefulsets",
    .short_name = "sts",
    .use = Use::kInCluster,
    .name_rule = dns_label_problem,
    .validate = validate_stateful_set,
    .complete_stored = complete_stateful_set,
    .columns = stateful_set_columns,
    .template_path = kUsualTemplatePath,
    .has_replicas = true,
    .can_fail_over = true,
};

}  // namespace podkeeper::manifests
