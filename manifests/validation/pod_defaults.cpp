#include "manifests/validation/pod_defaults.h"

#include "manifests/values/resources.h"

namespace podkeeper::manifests {
namespace {

void erase_if_usual(json::object& parent, const char* field, const json::value& usual) {
  if (parent.contains(field) && parent.at(field) == usual) parent.stable_erase(field);
}

}  // namespace

const char* usual_pull_policy(JsonView container) {
  const std::string_view image = container["image"].text();
  const std::string_view name = image.substr(0, image.find('@'));
  const bool has_version = name != image || name.find(':', name.rfind('/') + 1) != std::string_view::npos;
  return !has_version || name.ends_with(":latest") ? "Always" : "IfNotPresent";
}

void add_pull_policies(json::value& spec, JsonView live) {
  edit_containers(spec, [&](json::value& container, const char* list) {
    const JsonView view = container;
    const JsonView before = live[list].item_with("name", view["name"].text());
    if (!before["imagePullPolicy"] || before["imagePullPolicy"].text() == usual_pull_policy(before))
      container.get_object().emplace("imagePullPolicy", usual_pull_policy(view));
  });
}

void add_pod_defaults(json::value& spec) {
  if (!spec.is_object()) return;
  object_at(spec, "securityContext");
  edit_containers(spec, [](json::value& container, const char* /*list*/) { object_at(container, "resources"); });
  add_pull_policies(spec);
  if (!JsonView{spec}["volumes"].value().is_array()) return;
  for (json::value& volume : spec.at("volumes").get_array()) {
    if (JsonView{volume}.entries().size() == 1) object_at(volume, "emptyDir");
  }
}

void remove_pod_defaults(json::value& spec) {
  if (!spec.is_object()) return;
  erase_if_usual(spec.get_object(), "securityContext", json::object{});
  edit_containers(spec, [](json::value& container, const char* /*list*/) {
    erase_if_usual(container.get_object(), "resources", json::object{});
    erase_if_usual(container.get_object(), "imagePullPolicy", usual_pull_policy(container));
  });
}

}  // namespace podkeeper::manifests
