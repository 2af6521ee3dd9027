#include "coordinator/server/discovery.h"

#include "api/kube/paths.h"
#include "coordinator/kinds/all.h"
#include "coordinator/server/open_api.h"

namespace podkeeper::coordinator {
namespace {

json::array list_of(std::string_view names) {
  const auto each = words(names);
  return json::array(each.begin(), each.end());
}

void add_resources(const Kind& kind, json::array& resources) {
  json::object resource{
      {"name", kind.plural},
      {"singularName", lower_case(kind.name)},
      {"namespaced", kind.namespaced},
      {"kind", kind.name},
      {"verbs",
       list_of(kind.is_read_only() ? "get list watch" : "create delete deletecollection get list patch update watch")},
      {"shortNames", list_of(kind.short_name)}};
  if (kind.has_replicas || kind.is_pod() || kind.routes_to_pods) resource["categories"] = list_of("all");
  resources.push_back(std::move(resource));
  for (const std::string_view name : words("status scale eviction log exec attach portforward")) {
    if (!has_subresource(kind, name)) continue;
    const bool is_editable = name == "status" || name == "scale";
    json::object part{{"singularName", ""}, {"namespaced", kind.namespaced}, {"kind", kind.name}};
    part["name"] = std::string{kind.plural}.append("/").append(name);
    part["verbs"] = list_of(is_editable ? "get patch update" : (name == "eviction" ? "create" : "get"));
    if (name == "scale" || name == "eviction") {
      part.insert({{"group", name == "scale" ? "autoscaling" : "policy"}, {"version", "v1"}});
      part["kind"] = name == "scale" ? "Scale" : "Eviction";
    }
    resources.push_back(std::move(part));
  }
}

json::value group_list() {
  json::array groups;
  std::set<std::string_view> seen{""};
  for (const Kind& kind : manifests::all_kinds()) {
    if (!seen.insert(kind.group()).second) continue;
    const json::value version{{"groupVersion", kind.api_version}, {"version", "v1"}};
    groups.push_back({{"name", kind.group()}, {"versions", json::array(1, version)}, {"preferredVersion", version}});
  }
  return {{"kind", "APIGroupList"}, {"apiVersion", "v1"}, {"groups", std::move(groups)}};
}

std::optional<json::value> resource_list(std::string_view path) {
  json::value page;
  for (const Kind& kind : manifests::all_kinds()) {
    if (path != api::group_path(kind)) continue;
    if (page.is_null()) page = {{"kind", "APIResourceList"}, {"apiVersion", "v1"}, {"groupVersion", kind.api_version}};
    add_resources(kind, array_at(page.as_object(), "resources"));
  }
  return page.is_null() ? std::nullopt : std::optional{page};
}

}  // namespace

bool has_subresource(const Kind& kind, std::string_view name) {
  if (name == "status") return manifests::kubernetes_schema().contains(std::string{kind.name} + "Status");
  if (name == "scale") return kind.has_replicas;
  return has_word(handler_for(kind.name).subresources, name);
}

std::optional<api::Response> discovery_page(std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  if (path == "/healthz" || path == "/livez" || path == "/readyz") return api::Response{.body = "ok"};
  if (path == "/openapi/v2") return api::Response{.content_type = "application/octet-stream"};
  if (path == "/version")
    return api::json_response({{"major", "1"}, {"minor", "34"}, {"gitVersion", api::kKubernetesVersion}});
  if (path == "/api") return api::json_response({{"kind", "APIVersions"}, {"versions", list_of("v1")}});
  if (path == "/apis") return api::json_response(group_list());
  const auto page = path.starts_with("/openapi/") ? open_api_page(path) : resource_list(path);
  return page ? std::optional{api::json_response(*page)} : std::nullopt;
}

}  // namespace podkeeper::coordinator
