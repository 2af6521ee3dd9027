#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

void validate_config_map(const Field& config_map) {
  check_data(config_map["binaryData"], config_map["data"]);
  for (const Field& entry : config_map["binaryData"].children()) {
    if (config_map["data"][entry.key()]) entry.error("is a key of data too");
  }
}

Columns config_map_columns(const Row& row) {
  const std::size_t keys = row.object["data"].entries().size() + row.object["binaryData"].entries().size();
  return {row.name(), {"Data", std::to_string(keys)}, row.age()};
}

}  // namespace

extern constinit const Kind kConfigMap{
    .name = "ConfigMap",
    .api_version = "v1",
    .plural = "configmaps",
    .short_name = "cm",
    .use = Use::kOnNode,
    .validate = validate_config_map,
    .columns = config_map_columns,
    .on_node = OnNode::kData,
};

}  // namespace podkeeper::manifests
