#include "coordinator/auth/access.h"

#include "coordinator/auth/authentication.h"
#include "coordinator/auth/routes.h"
#include "coordinator/rights/privileges.h"
#include "coordinator/rights/rbac.h"

namespace podkeeper::coordinator {
namespace {

bool is_for(const RequestInfo& request, OwnRoute::Audience audience) {
  const OwnRoute* route = own_route_of(request);
  return route != nullptr && route->audience == audience;
}

ApiResult<void> authorize_node(const RequestInfo& request, const Cluster& cluster) {
  const std::string& name = request.user.name;
  const Node* node = cluster.find_node(std::string_view{name}.substr(std::min(kNodeUserPrefix.size(), name.size())));
  if (node == nullptr || node->uid != uid_for_key(request.user.fingerprint))
    return ApiError{410, "this node has been deleted from the cluster"};
  if (!is_for(request, OwnRoute::Audience::kNode) || request.node_route->node != node->key.name)
    return ApiError{403, name + " may only report on itself, and learn what its own pods need"};
  return {};
}

ApiResult<void> authorize_own_route(const RequestInfo& request, const Cluster& cluster) {
  if (request.node_route) return ApiError{403, "only a node may use its routes"};
  if (!is_for(request, OwnRoute::Audience::kAdministrator))
    return ApiError{403, "only root on a coordinator's machine may use " + quote(request.path)};
  if (!is_cluster_administrator(request.user, cluster))
    return ApiError{403, "only a cluster administrator may use " + quote(request.path)};
  return {};
}

ApiResult<void> authorize_member(const RequestInfo& request, const Cluster& cluster) {
  if (own_route_of(request) != nullptr) return authorize_own_route(request, cluster);
  Action action = action_of(request);
  if (!is_allowed(request.user, action, cluster)) return not_allowed_to(request.user, action);
  const StoredObject* object = request.kind != nullptr ? cluster.find(request.key) : nullptr;
  if (object == nullptr) {
    if (!request.is_apply) return {};
    action.verb = "create";
    return is_allowed(request.user, action, cluster) ? ApiResult<void>{} : not_allowed_to(request.user, action);
  }
  // To read a privileged object gives no hold on a node. A deletion is checked in admission.
  const bool takes_hold = has_word("create update patch", action.verb) && request.subresource != "eviction";
  return takes_hold ? check_privileges(request.user, *object, cluster) : ApiResult<void>{};
}

}  // namespace

ApiResult<Verdict> authorize(const RequestInfo& request, const Cluster* cluster) {
  using enum User::Role;
  const User::Role role = request.user.role;
  if (role == kRoot) return Verdict::kAllowed;
  if (role == kAnonymous) {
    if (request.verb == "get" && has_word(kPublicPaths, request.path)) return Verdict::kAllowed;
    return ApiError{401, "a certificate or a token of this cluster is needed; see `podkeeper kubeconfig`"};
  }
  if (cluster == nullptr) return Verdict::kLeaderDecides;
  ApiResult<void> allowed = ApiError{403, printable(request.user.name) + " may not use " + quote(request.path)};
  if (role == kMember) allowed = authorize_member(request, *cluster);
  if (role == kNode) allowed = authorize_node(request, *cluster);
  if (role == kJoiningNode && is_for(request, OwnRoute::Audience::kJoiningNode)) allowed = {};
  if (!allowed) return allowed.error();
  return Verdict::kAllowed;
}

Access check_access(const api::Request& request, const Authority& authority, const Cluster* cluster, WallTime now) {
  const auto sender = authenticate(request, authority, cluster, now);
  if (!sender) return {anonymous_user(), describe(request, anonymous_user()), sender.error()};
  const auto user = cluster != nullptr ? impersonate(request, *sender, *cluster, now) : sender;
  RequestInfo info = describe(request, user ? *user : *sender);
  auto verdict = user ? authorize(info, cluster) : user.error();
  return {*sender, std::move(info), std::move(verdict)};
}

}  // namespace podkeeper::coordinator
