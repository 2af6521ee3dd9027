#include "coordinator/auth/routes.h"

#include "api/kube/events.h"

namespace podkeeper::coordinator {
namespace {

using Audience = OwnRoute::Audience;

constexpr auto kOwnRouteTable = std::to_array<OwnRoute>({
    {"post", "apply", Audience::kAdministrator},
    {"post", "token", Audience::kAdministrator},
    {"post", "kubeconfigs", Audience::kAdministrator},
    {"get", "credentials", Audience::kAdministrator},
    {"post", "revoke", Audience::kAdministrator},
    {"get", "status", Audience::kAdministrator},
    {"get", "reboot", Audience::kAdministrator},
    {"post", "reboot", Audience::kAdministrator},
    {"post", "cancel-reboot", Audience::kAdministrator},
    {"post", "volume-jobs", Audience::kAdministrator},
    {"get", "volume-jobs/*", Audience::kAdministrator},
    {"post", "cancel-volume-jobs", Audience::kAdministrator},
    {"get", "volumes", Audience::kAdministrator},
    {"get", "snapshots", Audience::kAdministrator},
    {"post", "backup", Audience::kRoot},  // It holds the authority's key.
    {"post", "relay", Audience::kRoot},   // It speaks for any other client.
    {"post", "nodes/*/join", Audience::kJoiningNode},
    {"post", "nodes/*/certificate", Audience::kNode},
    {"get", "nodes/*/assignments", Audience::kNode},
    {"post", "nodes/*/report", Audience::kNode},
    {"get", "nodes/*/calls/*", Audience::kNode},
    {"get", "nodes/*/transfers/*", Audience::kNode},
    {"get", "nodes/*/budgets", Audience::kNode},
    {"get", "nodes/*/status", Audience::kNode},
    {"put", "nodes/*/directory", Audience::kRoot},
});

// /api/v1/REST or /apis/GROUP/VERSION/REST, where REST is [namespaces/NS/]RESOURCE[/NAME[/SUBRESOURCE]].
void parse_resource_path(RequestInfo& info) {
  const auto all = split(info.path, '/');
  if (all.size() < 4 || !all[0].empty() || std::ranges::count(all, "") > 1 || !has_word("api apis", all[1])) return;
  const bool is_core = all[1] == "api";
  std::vector<std::string_view> steps{all.begin() + (is_core ? 3 : 4), all.end()};
  std::string_view ns;
  // namespaces/NAME/status is the Namespace's own.
  if (steps.size() > 2 && steps[0] == "namespaces" && !has_word("status finalize", steps[2])) {
    ns = steps[1];
    steps.erase(steps.begin(), steps.begin() + 2);
  }
  if (steps.empty()) return;
  const bool is_too_long = steps.size() > 3;
  steps.resize(3);
  info.group = is_core ? "" : all[2];
  info.version = all[is_core ? 2 : 3];
  info.resource = steps[0];
  info.key = {"", std::string{ns}, std::string{steps[1]}};
  info.subresource = steps[2];
  if (is_too_long || info.version != "v1") return;
  const std::string group = info.group == api::kEventsGroup && info.resource == "events" ? "" : info.group;
  for (const Kind& kind : manifests::all_kinds()) {
    const bool fits_scope = kind.namespaced ? !ns.empty() || steps[1].empty() : ns.empty();
    if (kind.plural != info.resource || kind.group() != group || !fits_scope) continue;
    info.kind = &kind;
    info.key.kind = kind.name;
  }
}

std::string verb_of(const api::Request& request, const RequestInfo& info) {
  const std::string& method = request.method;
  const bool is_collection = info.key.name.empty();
  if (info.resource.empty()) return lower_case(method);
  if (method == "GET" && info.subresource.empty() && request.flag("watch")) return "watch";
  if (method == "GET") return is_collection ? "list" : "get";
  if (method == "POST") return "create";
  if (method == "PUT") return "update";
  if (method == "PATCH") return "patch";
  if (method == "DELETE") return is_collection ? "deletecollection" : "delete";
  return "";
}

std::string name_selected_by(std::string_view selector) {
  for (const std::string_view test : {"metadata.name==", "metadata.name="}) {
    if (selector.starts_with(test) && selector.find_first_of(",\\=! ", test.size()) == std::string_view::npos)
      return std::string{selector.substr(test.size())};
  }
  return "";
}

}  // namespace

std::span<const OwnRoute> own_routes() { return kOwnRouteTable; }

const OwnRoute* own_route_of(const RequestInfo& request) {
  if (!request.path.starts_with(api::kOwnRoutes)) return nullptr;
  const auto steps = split(std::string_view{request.path}.substr(api::kOwnRoutes.size()), '/');
  const auto found = std::ranges::find_if(kOwnRouteTable, [&](const OwnRoute& route) {
    const auto matches = [](std::string_view wanted, std::string_view step) { return wanted == "*" || wanted == step; };
    return route.method == request.verb && std::ranges::equal(split(route.path, '/'), steps, matches);
  });
  return found == kOwnRouteTable.end() ? nullptr : &*found;
}

RequestInfo describe(const api::Request& request, User user) {
  RequestInfo info{.user = std::move(user), .path = request.path};
  if (info.path.size() > 1 && info.path.ends_with('/')) info.path.pop_back();
  parse_resource_path(info);
  info.verb = verb_of(request, info);
  if (info.verb == "list" || info.verb == "watch")
    info.selected_name = name_selected_by(request.parameter("fieldSelector"));
  info.is_apply = info.verb == "patch" && request.header("content-type").find("apply-patch") != std::string_view::npos;
  if (own_route_of(info) != nullptr) {
    info.node_route = api::NodeRoute::parse(info.path);
    if (!info.node_route) info.own_route = info.path.substr(api::kOwnRoutes.size());
  }
  return info;
}

Action action_of(const RequestInfo& request) {
  if (request.resource.empty()) return {.verb = request.verb, .path = request.path};
  Action action{request.verb, request.group, request.resource, request.key.ns,
                request.key.name.empty() ? request.selected_name : request.key.name};
  if (!request.subresource.empty()) action.resource += "/" + request.subresource;
  // These do the same with every method. A WebSocket is opened with GET, which must not make exec a kind of reading.
  if (request.enters_pod()) action.verb = "create";
  if (request.subresource == "log") action.verb = "get";
  // A Namespace counts as inside itself.
  if (request.resource == "namespaces" && request.group.empty()) action.ns = request.key.name;
  return action;
}

}  // namespace podkeeper::coordinator
