#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

void validate_node(const Field& node) {
  std::set<std::string> seen;
  for (const Field& taint : node["spec"]["taints"].items()) {
    check_name(taint["key"], qualified_name_problem);
    check_name(taint["value"], label_value_problem);
    if (!seen.insert(taint["key"].string() + ":" + taint["effect"].string()).second)
      taint["key"].error("is used twice with this effect");
  }
}

Columns node_columns(const Row& row) {
  constexpr std::string_view kRole = "node-role.kubernetes.io/";
  const JsonView status = row.status;
  const bool ready = status["conditions"].item_with("type", "Ready")["status"].text() == "True";
  // A roll's cordon is only the taint.
  const bool is_cordoned = row.spec["unschedulable"].is_true() || row.spec["taints"].item_with("key", kCordonTaint);
  std::vector<std::string_view> roles;
  for (const auto& [label, value] : row.object["metadata"]["labels"].entries()) {
    if (label.starts_with(kRole)) roles.push_back(label.substr(kRole.size()));
  }
  return {row.name(),
          {"Status", std::string{ready ? "Ready" : "NotReady"} + (is_cordoned ? ",SchedulingDisabled" : "")},
          {"Roles", or_none(join(roles, ","))},
          row.age(),
          {"Version", status["nodeInfo"]["kubeletVersion"].string()},
          {"Internal-IP", or_none(status["addresses"].item_with("type", "InternalIP")["address"].string()), true},
          {"Kernel-Version", status["nodeInfo"]["kernelVersion"].string(), true}};
}

}  // namespace

extern constinit const Kind kNode{
    .name = "Node",
    .api_version = "v1",
    .plural = "nodes",
    .short_name = "no",
    .namespaced = false,
    .use = Use::kServerMade,
    .validate = validate_node,
    .columns = node_columns,
    .selectable_fields = "spec.unschedulable",
};

}  // namespace podkeeper::manifests
