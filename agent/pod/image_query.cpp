#include "agent/pod/image_query.h"

#include <fnmatch.h>

#include "base/base64.h"
#include "manifests/validation/pod_defaults.h"
#include "runtime/images/reference.h"

namespace podkeeper::agent {
namespace {

using runtime::ImageReference;

// Without a scheme or a version of the protocol, and with Docker Hub by its one name.
std::string scope_of(std::string_view key) {
  if (const auto scheme = key.find("://"); scheme != std::string::npos) key.remove_prefix(scheme + 3);
  const std::string_view host = key.substr(0, key.find('/'));
  std::string path = std::string{key.substr(host.size())} + (key.ends_with('/') ? "" : "/");
  if (path.starts_with("/v1/") || path.starts_with("/v2/")) path.erase(0, 3);
  return (host == "index.docker.io" || host == "registry-1.docker.io" ? "docker.io" : std::string{host}) + path;
}

// As in the kubelet, a * stands for one part of a host's name, and the port must be the same.
bool covers(const std::string& scope, const ImageReference& image) {
  const std::string host = scope.substr(0, scope.find('/'));
  const auto count_parts = [](const std::string& name) {
    return std::pair{std::ranges::count(name, '.'), std::ranges::count(name, ':')};
  };
  return count_parts(host) == count_parts(image.registry) && ::fnmatch(host.c_str(), image.registry.c_str(), 0) == 0 &&
         ("/" + image.path + "/").starts_with(scope.substr(host.size()));
}

Result<json::value> registries_in(const manifests::ObjectKey& secret, const ConfigStore& config) {
  const auto data = config.find(secret, false);
  if (!data) return data.error();
  for (const auto& [key, text] : (*data)->values) {
    if (key != ".dockerconfigjson" && key != ".dockercfg") continue;
    const auto parsed = parse_json(text);
    if (!parsed) return Error{"the " + key + " in " + secret.describe() + " is not JSON"};
    return key == ".dockercfg" ? *parsed : JsonView{*parsed}["auths"].value();
  }
  return missing_key(secret, **data, ".dockerconfigjson");
}

void add_logins(JsonView registries, const ImageReference& image, std::multimap<std::string, std::string>& by_scope) {
  for (const auto& [key, entry] : registries.entries()) {
    if (!covers(scope_of(key), image) || (entry["auth"].text().empty() && !entry["username"])) continue;
    by_scope.emplace(scope_of(key), entry["auth"].text().empty()
                                        ? entry["username"].string() + ":" + entry["password"].string()
                                        : decode_base64(entry["auth"].text()));
  }
}

PullPolicy policy_of(JsonView container) {
  std::string_view policy = container["imagePullPolicy"].text();
  if (policy.empty()) policy = manifests::usual_pull_policy(container);
  if (policy == "Always") return PullPolicy::kAlways;
  return policy == "Never" ? PullPolicy::kNever : PullPolicy::kIfNotPresent;
}

}  // namespace

ImageQuery ImageQuery::of(JsonView pod, JsonView container, const ConfigStore& config, const NodeFacts& node) {
  const ImageReference image = *ImageReference::parse(container["image"].text());
  ImageQuery query{.pull = {.name = image.text(),
                            .is_insecure = node.settings.insecure_registries.contains(image.registry),
                            .bytes_to_spare = node.settings.eviction.hard_floor(Supply::kDisk, node.capacity.disk)},
                   .policy = policy_of(container),
                   .wants_seccomp = agent::wants_seccomp(pod, container)};
  std::multimap<std::string, std::string> by_scope;
  for (const JsonView secret : pod["spec"]["imagePullSecrets"].items()) {
    const auto registries =
        registries_in({"Secret", pod["metadata"]["namespace"].string(), secret["name"].string()}, config);
    if (registries) add_logins(*registries, image, by_scope);
    if (!registries) query.secrets_error = registries.error().message;
  }
  // The narrowest scope goes first.
  for (const auto& [scope, login] : by_scope) query.pull.logins.insert(query.pull.logins.begin(), login);
  if (by_scope.empty() && query.secrets_error.empty() && pod["spec"]["imagePullSecrets"])
    query.secrets_error = "none has a login for " + image.registry;
  return query;
}

std::vector<ImageQuery> ImageQuery::all_of(const std::vector<json::value>& objects, const NodeFacts& node) {
  ConfigStore secrets;
  for (const JsonView object : objects) {
    if (const auto key = manifests::ObjectKey::of(object); !key.traits().is_pod()) secrets.set(key, object);
  }
  std::vector<ImageQuery> queries;
  for (const JsonView pod : objects) {
    for (const char* list : {"initContainers", "containers"}) {
      for (const JsonView container : pod["spec"][list].items()) {
        const std::string_view image = container["image"].text();
        if (node.settings.host_images.serves(image) || !ImageReference::parse(image)) continue;
        if (ImageQuery query = of(pod, container, secrets, node); std::ranges::count(queries, query) == 0)
          queries.push_back(std::move(query));
      }
    }
  }
  return queries;
}

bool wants_seccomp(JsonView pod, JsonView container) {
  const JsonView own = container["securityContext"]["seccompProfile"];
  return (own ? own : pod["spec"]["securityContext"]["seccompProfile"])["type"].text() == "RuntimeDefault" &&
         !container["securityContext"]["privileged"].is_true();
}

}  // namespace podkeeper::agent
