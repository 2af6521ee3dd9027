#include "agent/pod/views.h"

#include "manifests/objects/failover.h"
#include "manifests/values/host_paths.h"
#include "manifests/values/resources.h"

namespace podkeeper::agent {
namespace {

JsonView controller_of(JsonView pod) {
  for (const JsonView owner : pod["metadata"]["ownerReferences"].items()) {
    if (owner["controller"].is_true()) return owner;
  }
  return {};
}

}  // namespace

const manifests::Kind& PodView::controller_kind() const {
  const manifests::Kind* kind = manifests::kind_of_owner(controller_of(document));
  return kind != nullptr ? *kind : manifests::traits_of("");
}

std::optional<std::string> PodView::template_id() const {
  const JsonView owner = controller_of(document);
  if (!owner) return std::nullopt;
  return owner["uid"].string() + document["metadata"]["labels"]["controller-revision-hash"].string();
}

std::string PodView::ordered_set_uid() const {
  if (document["metadata"]["annotations"][manifests::kParallelAnnotation]) return "";
  return manifests::stateful_set_of(document)["uid"].string();
}

std::vector<PortMapping> PodView::port_mappings() const {
  std::vector<PortMapping> mappings;
  for (const JsonView container : manifests::containers_of(document)) {
    for (const JsonView port : container["ports"].items()) {
      const auto number = [&](const char* field) { return static_cast<int>(port[field].integer().value_or(0)); };
      if (const int host_port = number("hostPort"); host_port != 0)
        mappings.push_back({port["hostIP"].text(), port["protocol"].text(), host_port, number("containerPort")});
    }
  }
  return mappings;
}

std::map<std::string_view, std::string_view> PodView::host_paths() const {
  std::map<std::string_view, std::string_view> paths;
  for (const JsonView volume : document["spec"]["volumes"].items()) {
    if (const JsonView source = volume["hostPath"]) paths[volume["name"].text()] = source["path"].text();
  }
  return paths;
}

std::set<std::string_view> PodView::writable_mount_paths(std::string_view volume) const {
  std::set<std::string_view> paths;
  for (const JsonView mount : manifests::writable_mounts(document, volume)) paths.insert(mount["mountPath"].text());
  return paths;
}

}  // namespace podkeeper::agent
