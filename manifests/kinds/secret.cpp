#include "base/base64.h"
#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

void validate_secret(const Field& secret) {
  const auto keys = check_data(secret["data"], secret["stringData"]);
  const std::string type = secret["type"].string();
  const auto require_key = [&](const char* key) {
    if (!keys.contains(key)) secret["data"][key].error("is required in a Secret of the type " + type);
  };
  if (type == "kubernetes.io/dockercfg") require_key(".dockercfg");
  if (type == "kubernetes.io/dockerconfigjson") require_key(".dockerconfigjson");
  if (type == "kubernetes.io/basic-auth" && !keys.contains("password")) require_key("username");
  if (type == "kubernetes.io/ssh-auth") require_key("ssh-privatekey");
  if (type == "kubernetes.io/tls") {
    require_key("tls.crt");
    require_key("tls.key");
  }
  if (type == "kubernetes.io/service-account-token")
    secret["metadata"]["annotations"]["kubernetes.io/service-account.name"].require();
}

void fold_string_data(json::object& secret) {
  if (!secret.contains("stringData")) return;
  const json::value plain = std::move(secret["stringData"]);
  secret.erase("stringData");
  for (const auto& [name, value] : JsonView{plain}.entries())
    object_at(secret, "data")[name] = encode_base64(value.text());
}

Columns secret_columns(const Row& row) {
  return {row.name(),
          {"Type", row.object["type"].string()},
          {"Data", std::to_string(row.object["data"].entries().size())},
          row.age()};
}

}  // namespace

extern constinit const Kind kSecret{
    .name = "Secret",
    .api_version = "v1",
    .plural = "secrets",
    .use = Use::kOnNode,
    .validate = validate_secret,
    .complete_stored = fold_string_data,
    .fold_write_only = fold_string_data,
    .columns = secret_columns,
    .selectable_fields = "type",
    .on_node = OnNode::kData,
    .is_secret = true,
};

}  // namespace podkeeper::manifests
