#include "coordinator/server/discovery.h"

#include "api/kube/events.h"
#include "api/node/usage.h"
#include "coordinator/auth/reviews.h"
#include "coordinator/kinds/all.h"
#include "coordinator/server/open_api.h"

namespace podkeeper::coordinator {
namespace {

// The subresources whose body is of another kind than their object.
constexpr auto kForeignBodies =
    std::to_array<std::array<std::string_view, 3>>({{"scale", "autoscaling", "Scale"},
                                                    {"eviction", "policy", "Eviction"},
                                                    {"token", "authentication.k8s.io", "TokenRequest"}});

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
  if (kind.makes_pods() || kind.is_pod() || kind.routes_to_pods) resource["categories"] = list_of("all");
  resources.push_back(std::move(resource));
  for (const std::string_view name : words("status scale eviction log exec attach portforward token")) {
    if (!has_subresource(kind, name)) continue;
    const bool is_editable = name == "status" || name == "scale";
    json::object part{{"singularName", ""}, {"namespaced", kind.namespaced}, {"kind", kind.name}};
    part["name"] = std::string{kind.plural}.append("/").append(name);
    part["verbs"] = list_of(is_editable ? "get patch update" : (name == "log" ? "get" : "create"));
    if (has_word("exec attach portforward", name)) part["verbs"] = list_of("create get");
    for (const auto& [subresource, group, body] : kForeignBodies) {
      if (subresource != name) continue;
      part.insert({{"group", group}, {"version", "v1"}});
      part["kind"] = body;
    }
    resources.push_back(std::move(part));
  }
}

json::value unstored_resource(std::string_view name, std::string_view kind, bool namespaced, std::string_view verbs) {
  return {{"name", name}, {"singularName", ""}, {"namespaced", namespaced}, {"kind", kind}, {"verbs", list_of(verbs)}};
}

// The resources of each group and version, in the order in which a client is to prefer them.
json::object all_resources() {
  json::object resources;
  for (const Kind& kind : manifests::all_kinds()) add_resources(kind, array_at(resources, kind.api_version));
  for (const Review& review : all_reviews())
    array_at(resources, review.api_version)
        .push_back(unstored_resource(review.resource(), review.kind, false, "create"));
  array_at(resources, api::kEventsApiVersion).push_back(unstored_resource("events", "Event", true, "get list watch"));
  resources[api::kMetricsApiVersion] = json::array{unstored_resource("nodes", "NodeMetrics", false, "get list"),
                                                   unstored_resource("pods", "PodMetrics", true, "get list")};
  return resources;
}

json::value group_of(std::string_view group_version) {
  const auto parts = split(group_version, '/');
  const json::value version{{"groupVersion", group_version}, {"version", parts.back()}};
  return {{"name", parts.front()}, {"versions", json::array(1, version)}, {"preferredVersion", version}};
}

std::optional<json::value> api_page(std::string_view path) {
  json::array groups;
  for (const auto& [key, resources] : all_resources()) {
    const std::string group_version{key};
    const bool is_core = group_version == "v1";
    if (path == (is_core ? "/api/" : "/apis/") + group_version)
      return json::value{
          {"kind", "APIResourceList"}, {"apiVersion", "v1"}, {"groupVersion", group_version}, {"resources", resources}};
    if (is_core) continue;
    json::object& group = groups.emplace_back(group_of(group_version)).as_object();
    if (path != "/apis/" + JsonView{group["name"]}.string()) continue;
    group.insert({{"kind", "APIGroup"}, {"apiVersion", "v1"}});
    return group;
  }
  if (path != "/apis") return std::nullopt;
  return json::value{{"kind", "APIGroupList"}, {"apiVersion", "v1"}, {"groups", std::move(groups)}};
}

// Generated clients insist on every field, even those that only a Go program has a value for.
json::value version_page() {
  json::object page{{"major", "1"},
                    {"minor", "34"},
                    {"gitVersion", api::kKubernetesVersion},
                    {"compiler", "gcc"},
                    {"platform", "linux"}};
  for (const char* field : {"gitCommit", "gitTreeState", "buildDate", "goVersion"}) page[field] = "";
  return page;
}

}  // namespace

bool has_subresource(const Kind& kind, std::string_view name) {
  if (name == "status") return manifests::kubernetes_schema().contains(std::string{kind.name} + "Status");
  if (name == "scale") return kind.has_replicas;
  return has_word(handler_for(kind.name).subresources, name);
}

std::optional<api::Response> discovery_page(std::string_view path) {
  if (path == "/healthz" || path == "/livez" || path == "/readyz") return api::Response{.body = "ok"};
  if (path == "/openapi/v2") return api::Response{.content_type = "application/octet-stream"};
  if (path == "/version") return api::json_response(version_page());
  if (path == "/api")
    return api::json_response(
        {{"kind", "APIVersions"}, {"versions", list_of("v1")}, {"serverAddressByClientCIDRs", json::array{}}});
  const auto page = path.starts_with("/openapi/") ? open_api_page(path) : api_page(path);
  return page ? std::optional{api::json_response(*page)} : std::nullopt;
}

}  // namespace podkeeper::coordinator
