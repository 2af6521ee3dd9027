#include "manifests/kinds/kind.h"
#include "manifests/schema/schema.h"
#include "manifests/validation/validate.h"
#include "manifests/values/host_paths.h"

namespace podkeeper::manifests {
namespace {

void validate_persistent_volume(const Field& volume) {
  const Field spec = volume["spec"];
  spec.require();
  check_access_modes(spec["accessModes"]);
  check_size(spec["capacity"]["storage"]);
  for (const Field& amount : spec["capacity"].children()) {
    if (amount.key() != "storage") amount.error("unknown resource; a volume's capacity is its storage");
  }
  check_name(spec["storageClassName"], dns_subdomain_problem);

  std::vector<std::string_view> sources;
  for (const FieldRule& rule : kubernetes_schema().at("PersistentVolumeSpec")) {
    if (rule.type.ends_with("Source")) sources.push_back(rule.name);
  }
  check_exactly_one(spec, sources);
  for (const char* source : {"hostPath", "local"}) check_name(spec[source]["path"], host_path_problem);
  if (spec["hostPath"]["path"].text() == "/" && spec["persistentVolumeReclaimPolicy"].text() == "Recycle")
    spec["persistentVolumeReclaimPolicy"].error("cannot be Recycle for the host's root");
  if (spec["nfs"] && !spec["nfs"]["path"].text().starts_with('/'))
    spec["nfs"]["path"].error("must be an absolute path");
  if (spec["local"] || spec["nodeAffinity"]) spec["nodeAffinity"]["required"].require();
  check_node_selector(spec["nodeAffinity"]["required"]);
}

Columns volume_columns(const Row& row) {
  const JsonView claim = row.spec["claimRef"];
  return {row.name(),
          {"Capacity", row.spec["capacity"]["storage"].string()},
          {"Access Modes", access_modes(row.spec["accessModes"])},
          {"Reclaim Policy", row.spec["persistentVolumeReclaimPolicy"].string()},
          row.phase(),
          {"Claim", claim ? claim["namespace"].string() + "/" + claim["name"].string() : ""},
          {"StorageClass", row.spec["storageClassName"].string()},
          row.age(),
          {"Node", or_none(std::string{home_node_of(row.object)}), true}};
}

}  // namespace

extern constinit const Kind kPersistentVolume{
    .name = "PersistentVolume",
    .api_version = "v1",
    .plural = "persistentvolumes",
    .short_name = "pv",
    .namespaced = false,
    .use = Use::kInCluster,
    .validate = validate_persistent_volume,
    .columns = volume_columns,
    .on_node = OnNode::kVolume,
    .outlives_its_file = true,
    .is_shown_when_deleted = true,
};

}  // namespace podkeeper::manifests
