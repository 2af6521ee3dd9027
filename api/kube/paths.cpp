#include "api/kube/paths.h"

namespace podkeeper::api {

std::string group_path(const manifests::Kind& kind) {
  return (kind.group().empty() ? "/api/" : "/apis/") + std::string{kind.api_version};
}

std::string object_path(const manifests::ObjectKey& key) {
  const manifests::Kind& kind = *manifests::find_kind(key.kind);
  return group_path(kind) + (kind.namespaced && !key.ns.empty() ? "/namespaces/" + key.ns : "") + "/" +
         std::string{kind.plural} + (key.name.empty() ? "" : "/" + key.name);
}

}  // namespace podkeeper::api
