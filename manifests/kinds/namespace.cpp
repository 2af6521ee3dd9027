#include "manifests/kinds/kind.h"

namespace podkeeper::manifests {
namespace {

void label_with_name(json::object& ns) {
  json::object& metadata = object_at(ns, "metadata");
  const json::value name = metadata["name"];
  object_at(metadata, "labels")["kubernetes.io/metadata.name"] = name;
}

Columns namespace_columns(const Row& row) { return {row.name(), {"Status", row.status["phase"].string()}, row.age()}; }

}  // namespace

extern constinit const Kind kNamespace{
    .name = "Namespace",
    .api_version = "v1",
    .plural = "namespaces",
    .short_name = "ns",
    .namespaced = false,
    .use = Use::kInCluster,
    .name_rule = dns_label_problem,
    .complete_stored = label_with_name,
    .columns = namespace_columns,
    .selectable_fields = "status.phase",
    .outlives_its_file = true,
    .is_shown_when_deleted = true,
};

}  // namespace podkeeper::manifests
