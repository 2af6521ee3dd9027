#include "coordinator/auth/access.h"

#include "api/kube/paths.h"
#include "base/base64.h"
#include "base/json_fields.h"

namespace podkeeper::coordinator {
namespace {

using Role = User::Role;

// Fills in the kind, the key and the subresource, if the path is that of a kind that is served.
void parse_object_path(RequestInfo& info) {
  for (const Kind& kind : manifests::all_kinds()) {
    const std::string prefix = api::group_path(kind) + "/";
    if (!info.path.starts_with(prefix)) continue;
    auto steps = split(std::string_view{info.path}.substr(prefix.size()), '/');
    std::string_view ns;
    // namespaces/NAME/status is the Namespace's own.
    if (steps.size() > 2 && steps[0] == "namespaces" && steps[2] != "status") {
      if (!kind.namespaced) continue;
      ns = steps[1];
      steps.erase(steps.begin(), steps.begin() + 2);
    }
    if (steps[0] != kind.plural || steps.size() > 3 || (kind.namespaced && ns.empty() && steps.size() > 1)) continue;
    steps.resize(3);
    info.kind = &kind;
    info.key = {std::string{kind.name}, std::string{ns}, std::string{steps[1]}};
    info.subresource = steps[2];
    return;
  }
}

std::string verb_of(const api::Request& request, const RequestInfo& info) {
  const std::string& method = request.method;
  const bool is_collection = info.key.name.empty();
  if (info.kind == nullptr) return lower_case(method);
  if (method == "GET") return request.flag("watch") ? "watch" : (is_collection ? "list" : "get");
  if (method == "POST") return "create";
  if (method == "PUT") return "update";
  if (method == "PATCH") return "patch";
  if (method == "DELETE") return is_collection ? "deletecollection" : "delete";
  return "";
}

ApiResult<Verdict> authorize_administrator(const RequestInfo& request) {
  if (request.node_route) return ApiError{403, "only a node may use its routes"};
  if (request.own_route == "backup")
    return ApiError{403, "a backup holds the authority's key, and is made only on a coordinator's machine"};
  if (request.own_route == "relay") return ApiError{403, "only a coordinator may speak for another client"};
  return Verdict::kAllowed;
}

ApiResult<Verdict> authorize_node(const RequestInfo& request, const Cluster& cluster) {
  const std::string& name = request.user.name;
  const Node* node = cluster.find_node(std::string_view{name}.substr(std::min(kNodeUserPrefix.size(), name.size())));
  if (node == nullptr || node->uid != uid_for_key(request.user.fingerprint))
    return ApiError{410, "this node has been deleted from the cluster"};
  if (!request.node_route || request.node_route->node != node->key.name)
    return ApiError{403, name + " may only report on itself, and learn what its own pods need"};
  const std::string& what = request.node_route->what;
  if (what != "assignments" && what != "report" && what != "certificate" && !what.starts_with("calls/"))
    return ApiError{403, "a node may not use " + quote(what)};
  return Verdict::kAllowed;
}

bool is_join(const std::optional<api::NodeRoute>& route) { return route && route->what == "join"; }

}  // namespace

ApiResult<User> authenticate(const api::Request& request, const Authority& authority, WallTime now) {
  if (const auto route = api::NodeRoute::parse(request.path); is_join(route)) {
    const json::value body = parse_json(request.body).value_or({});
    if (auto valid = authority.check_token(decode_base64(from_json<api::JoinRequest>(body).secret), now); !valid)
      return valid.error();
    return User{"system:bootstrap:" + route->node, Role::kJoiningNode};
  }
  const std::optional<api::Peer>& peer = request.peer;
  if (!peer || peer->expires < now)
    return ApiError{401, "a current certificate of this cluster is needed; see `podkeeper kubeconfig`"};
  if (api::is_coordinator(peer))
    return User{peer->name.empty() ? "root" : "root@" + peer->name, Role::kRoot, peer->name};
  if (peer->group == api::kAdministrators) return User{peer->name, Role::kAdministrator};
  return User{peer->name, Role::kNode, "", peer->fingerprint};
}

RequestInfo describe(const api::Request& request, User user) {
  RequestInfo info{.user = std::move(user), .path = request.path, .node_route = api::NodeRoute::parse(request.path)};
  if (!request.path.starts_with(api::kOwnRoutes)) {
    parse_object_path(info);
  } else if (!info.node_route) {
    info.own_route = request.path.substr(api::kOwnRoutes.size());
  }
  info.verb = verb_of(request, info);
  return info;
}

ApiResult<Verdict> authorize(const RequestInfo& request, const Cluster* cluster) {
  const Role role = request.user.role;
  if (role == Role::kRoot || (role == Role::kJoiningNode && is_join(request.node_route))) return Verdict::kAllowed;
  if (role == Role::kAdministrator) return authorize_administrator(request);
  if (role == Role::kNode) return cluster != nullptr ? authorize_node(request, *cluster) : Verdict::kLeaderDecides;
  return ApiError{403, printable(request.user.name) + " may not use " + quote(request.path)};
}

}  // namespace podkeeper::coordinator
