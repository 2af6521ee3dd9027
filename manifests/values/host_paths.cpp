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

}  // namespace podkeeper::manifests
