// ConfigMaps and Secrets. No message here quotes a value.
#include <map>

#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

constexpr std::size_t kLargestData = 1U << 20U;

std::size_t decoded_size(std::string_view base64) {
  return std::ranges::count_if(base64, [](char c) { return c != '=' && c != '\r' && c != '\n'; }) * 3 / 4;
}

// Returns the size of each value by its key. A key that both have takes the plain value.
std::map<std::string, std::size_t> check_data(const Field& encoded, const Field& plain) {
  std::map<std::string, std::size_t> sizes;
  for (const Field& entry : encoded.children()) sizes[std::string{entry.key()}] = decoded_size(entry.text());
  for (const Field& entry : plain.children()) sizes[std::string{entry.key()}] = entry.text().size();
  std::size_t total = 0;
  for (const auto& [key, size] : sizes) {
    const Field entry = (plain[key] ? plain : encoded)[key];
    if (key.find(':') != std::string::npos) entry.error("a key cannot hold a colon; put a space after it");
    entry.check(key, data_key_fault(key));
    total += size;
  }
  if (total > kLargestData) (plain ? plain : encoded).error("is larger than the limit of 1 MiB");
  return sizes;
}

}  // namespace

void validate_config_map(const Field& config_map) {
  check_data(config_map["binaryData"], config_map["data"]);
  for (const Field& entry : config_map["binaryData"].children()) {
    if (config_map["data"][entry.key()]) entry.error("is a key of data too");
  }
}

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

}  // namespace podkeeper::manifests
