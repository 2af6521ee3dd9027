#include "manifests/validation/pod_defaults.h"

namespace podkeeper::manifests {
namespace {

void for_each_container(json::value& spec, void (*edit)(json::object&)) {
  for (const char* list : {"initContainers", "containers"}) {
    if (!JsonView{spec}[list].value().is_array()) continue;
    for (json::value& container : spec.at(list).get_array()) {
      if (container.is_object()) edit(container.get_object());
    }
  }
}

const char* usual_pull_policy(const json::object& container) {
  const std::string_view image = container.contains("image") ? JsonView{container.at("image")}.text() : "";
  const std::string_view name = image.substr(0, image.find('@'));
  const bool has_version = name != image || name.find(':', name.rfind('/') + 1) != std::string_view::npos;
  return !has_version || name.ends_with(":latest") ? "Always" : "IfNotPresent";
}

void erase_if_usual(json::object& parent, const char* field, const json::value& usual) {
  if (parent.contains(field) && parent.at(field) == usual) parent.stable_erase(field);
}

}  // namespace

void add_pull_policies(json::value& spec) {
  for_each_container(
      spec, [](json::object& container) { container.emplace("imagePullPolicy", usual_pull_policy(container)); });
}

void add_pod_defaults(json::value& spec) {
  if (!spec.is_object()) return;
  object_at(spec, "securityContext");
  for_each_container(spec, [](json::object& container) { object_at(container, "resources"); });
  add_pull_policies(spec);
  if (!JsonView{spec}["volumes"].value().is_array()) return;
  for (json::value& volume : spec.at("volumes").get_array()) {
    if (JsonView{volume}.entries().size() == 1) object_at(volume, "emptyDir");
  }
}

void remove_pod_defaults(json::value& spec) {
  if (!spec.is_object()) return;
  erase_if_usual(spec.get_object(), "securityContext", json::object{});
  for_each_container(spec, [](json::object& container) {
    erase_if_usual(container, "resources", json::object{});
    erase_if_usual(container, "imagePullPolicy", usual_pull_policy(container));
  });
}

}  // namespace podkeeper::manifests
