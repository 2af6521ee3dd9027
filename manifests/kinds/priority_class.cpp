#include "manifests/kinds/kind.h"

namespace podkeeper::manifests {
namespace {

constexpr std::int64_t kHighestUserPriority = 1'000'000'000;

void validate_priority_class(const Field& priority_class) {
  const Field name = priority_class["metadata"]["name"];
  const Field value = priority_class["value"];
  if (!name.text().starts_with("system-")) {
    if (value.integer() > kHighestUserPriority) value.error("must be at most 1000000000; higher ones are the system's");
  } else if (const auto fixed = system_priority(name.text()); !fixed) {
    name.error("must not start with \"system-\", which is reserved");
  } else if (value.integer() != fixed || priority_class["globalDefault"].is_true()) {
    value.error("is fixed at " + std::to_string(*fixed) + " for this built-in class, which cannot be the default");
  }
}

void complete_priority_class(json::object& object) {
  object.insert({{"preemptionPolicy", "PreemptLowerPriority"}, {"value", 0}});
}

Columns priority_class_columns(const Row& row) {
  return {row.name(),
          {"Value", count_of(row.object["value"])},
          {"Global-Default", row.object["globalDefault"].is_true() ? "true" : "false"},
          row.age()};
}

}  // namespace

std::optional<std::int64_t> system_priority(std::string_view class_name) {
  if (class_name == "system-cluster-critical") return 2'000'000'000;
  if (class_name == "system-node-critical") return 2'000'001'000;
  return std::nullopt;
}

extern constinit const Kind kPriorityClass{
    .name = "PriorityClass",
    .api_version = "scheduling.k8s.io/v1",
    .plural = "priorityclasses",
    .short_name = "pc",
    .namespaced = false,
    .use = Use::kOnNode,
    .validate = validate_priority_class,
    .complete_stored = complete_priority_class,
    .columns = priority_class_columns,
    .on_node = OnNode::kPriority,
};

}  // namespace podkeeper::manifests
