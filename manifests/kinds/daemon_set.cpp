#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"
#include "manifests/values/selector.h"

namespace podkeeper::manifests {
namespace {

void validate_daemon_set(const Field& set) {
  const Field spec = set["spec"];
  check_pod_set(spec);
  check_not_negative(spec["revisionHistoryLimit"]);
  if (spec["updateStrategy"]["type"].text() == "OnDelete") return;
  const Field rolling = spec["updateStrategy"]["rollingUpdate"];
  const bool surges = check_allowance(rolling["maxSurge"], false).value_or(0) > 0;
  const bool has_gaps = check_allowance(rolling["maxUnavailable"], false).value_or(1) > 0;
  if (surges && has_gaps) rolling["maxSurge"].error("needs maxUnavailable: 0, whose default is 1");
  if (!surges && !has_gaps)
    rolling["maxUnavailable"].error("cannot be 0 while maxSurge is 0, or no pod could ever be replaced");
}

void complete_daemon_set(json::object& set) {
  json::object& strategy = object_at(complete_pod_template(set), "updateStrategy");
  if (strategy.emplace("type", "RollingUpdate").first->value() == "RollingUpdate")
    object_at(strategy, "rollingUpdate").insert({{"maxSurge", 0}, {"maxUnavailable", 1}});
  for (const char* count : {"currentNumberScheduled", "desiredNumberScheduled", "numberMisscheduled", "numberReady"})
    object_at(set, "status").emplace(count, 0);
}

Columns daemon_set_columns(const Row& row) {
  const json::value nodes{{"matchLabels", row.spec["template"]["spec"]["nodeSelector"].value()}};
  return {row.name(),
          {"Desired", count_of(row.status["desiredNumberScheduled"])},
          {"Current", count_of(row.status["currentNumberScheduled"])},
          {"Ready", count_of(row.status["numberReady"])},
          {"Up-to-date", count_of(row.status["updatedNumberScheduled"])},
          {"Available", count_of(row.status["numberAvailable"])},
          {"Node Selector", or_none(Selector::of(nodes).text())},
          row.age(),
          row.of_containers("Containers", "name"),
          row.of_containers("Images", "image"),
          row.selector()};
}

}  // namespace

extern constinit const Kind kDaemonSet{
    .name = "DaemonSet",
    .api_version = "apps/v1",
    .plural = "daemonsets",
    .short_name = "ds",
    .use = Use::kInCluster,
    .validate = validate_daemon_set,
    .complete_stored = complete_daemon_set,
    .columns = daemon_set_columns,
    .template_path = kUsualTemplatePath,
    .stops_last = true,
};

}  // namespace podkeeper::manifests
