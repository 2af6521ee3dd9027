#include "manifests/values/host_paths.h"

#include <set>

#include "base/os/files.h"
#include "manifests/values/resources.h"

namespace podkeeper::manifests {
namespace {

std::set<Path> writable_host_paths(JsonView pod) {
  std::set<Path> paths;
  for (const JsonView volume : pod["spec"]["volumes"].items()) {
    if (volume["hostPath"] && !writable_mounts(pod, volume["name"].text()).empty())
      paths.insert((Path{volume["hostPath"]["path"].text()} / "").lexically_normal().parent_path());
  }
  return paths;
}

}  // namespace

std::vector<JsonView> writable_mounts(JsonView pod, std::string_view volume) {
  std::vector<JsonView> mounts;
  for (const JsonView container : containers_of(pod)) {
    for (const JsonView mount : container["volumeMounts"].items()) {
      if (mount["name"].text() == volume && !mount["readOnly"].is_true()) mounts.push_back(mount);
    }
  }
  return mounts;
}

std::string common_host_path(JsonView pod, JsonView other) {
  const std::set<Path> others = writable_host_paths(other);
  for (const Path& path : writable_host_paths(pod)) {
    if (others.contains(path)) return path;
  }
  return "";
}

std::string_view only_node_of(JsonView volume) {
  const auto terms = volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"].items();
  if (terms.size() != 1) return "";
  for (const JsonView requirement : {terms[0]["matchFields"].item_with("key", "metadata.name"),
                                     terms[0]["matchExpressions"].item_with("key", "kubernetes.io/hostname")}) {
    const auto names = requirement["values"].items();
    if (requirement["operator"].text() == "In" && names.size() == 1) return names[0].text();
  }
  return "";
}

std::string_view home_node_of(JsonView volume) {
  const std::string_view node = only_node_of(volume);
  return node.empty() ? volume["metadata"]["annotations"][kVolumeNodeAnnotation].text() : node;
}

}  // namespace podkeeper::manifests
