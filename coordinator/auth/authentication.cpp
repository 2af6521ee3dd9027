#include "coordinator/auth/authentication.h"

#include "api/kube/account_token.h"
#include "base/base64.h"
#include "base/json_fields.h"
#include "coordinator/auth/credentials.h"
#include "coordinator/auth/routes.h"
#include "coordinator/rights/privileges.h"
#include "coordinator/rights/rbac.h"

namespace podkeeper::coordinator {
namespace {

using Role = User::Role;

Result<api::TokenClaims> read_bearer(std::string_view header, const Authority& authority) {
  const auto parts = words(header);
  if (parts.size() != 2 || lower_case(parts[0]) != "bearer")
    return Error{"the Authorization header must be a bearer token"};
  return api::read_token(parts[1], authority.token_key());
}

// An administrator's kubeconfig depends on no role, so that no edit to the roles can lock its holder out.
void add_rights_of(const Credential& credential, User& user) {
  if (credential.role == "cluster-admin" && credential.role_namespace.empty()) {
    user.groups.emplace_back(api::kAdministrators);
  } else {
    user.grants.push_back({std::string{credential.role}, std::string{credential.role_namespace}});
  }
}

ApiResult<User> holder_of_join_token(const api::Request& request, const std::string& node, const Authority& authority,
                                     const Cluster* cluster, WallTime now) {
  const json::value body = parse_json(request.body).value_or({});
  const auto id = authority.check_join_token(decode_base64(from_json<api::JoinRequest>(body).secret), now);
  if (!id) return id.error();
  const User user{
      .name = "system:bootstrap:" + node, .role = Role::kJoiningNode, .credential = id->empty() ? kUnrecordedId : *id};
  if (cluster != nullptr && find_credential(user.credential, *cluster) == nullptr)
    return ApiError{401, "the join token has been revoked; make another with `podkeeper token`"};
  return user;
}

ApiResult<User> holder_of_kubeconfig(const api::Peer& peer, const Cluster* cluster) {
  User user{.name = peer.name,
            .role = Role::kMember,
            .credential = peer.group == api::kUsers ? credential_id(peer.fingerprint) : kUnrecordedId,
            .expires = peer.expires};
  if (cluster == nullptr) return user;
  const Credential* credential = find_credential(user.credential, *cluster);
  if (credential == nullptr || credential->user != peer.name)
    return ApiError{401, "the kubeconfig " + user.credential + " of " + printable(peer.name) + " has been revoked"};
  add_rights_of(*credential, user);
  user.groups.emplace_back(kAuthenticatedGroup);
  return user;
}

ApiResult<void> check_still_exists(const api::Referent& named, const Cluster& cluster) {
  const StoredObject* object = cluster.find(named.key);
  const Pod* pod = if_a<Pod>(object);
  if (object != nullptr && object->uid == named.uid && (pod == nullptr || !pod->is_force_deleted())) return {};
  return ApiError{401, "the token was for the " + printable(named.key.describe()) + ", which has been deleted"};
}

ApiResult<User> holder_of_bearer(std::string_view header, const Authority& authority, const Cluster* cluster,
                                 WallTime now) {
  const auto claims = read_bearer(header, authority);
  if (!claims) return ApiError{401, claims.error().message};
  if (claims->expires < now) return ApiError{401, "the token expired at " + format_rfc3339(claims->expires)};
  const auto is_ours = [](const std::string& name) {
    return name == api::kApiAudience || name == "https://kubernetes.default.svc";
  };
  if (std::ranges::none_of(claims->audiences, is_ours)) return ApiError{401, "the token is for another audience"};
  if (cluster != nullptr) {
    auto exists = check_still_exists(claims->account, *cluster);
    if (exists && claims->bound_to) exists = check_still_exists(*claims->bound_to, *cluster);
    if (!exists) return exists.error();
  }
  User user = user_of_account(claims->account.key.ns, claims->account.key.name);
  user.uid = claims->account.uid;
  user.expires = claims->expires;
  return user;
}

ApiResult<void> check_may_impersonate(const User& user, const Action& action, const Cluster& cluster) {
  return is_allowed(user, action, cluster) ? ApiResult<void>{} : not_allowed_to(user, action);
}

ApiResult<User> user_to_impersonate(std::string_view name, const User& user, const Cluster& cluster, WallTime now) {
  const auto parts = split(name, ':');
  if (name.starts_with(api::kAccountUserPrefix) && parts.size() == 4) {
    const ObjectKey key{ServiceAccount::kKind, std::string{parts[2]}, std::string{parts[3]}};
    auto allowed = check_may_impersonate(user, {"impersonate", "", "serviceaccounts", key.ns, key.name}, cluster);
    // A binding may name an account that does not exist.
    if (allowed) allowed = check_privileges(user, ServiceAccount{new_document(key), {}}, cluster);
    if (!allowed) return allowed.error();
    return user_of_account(key.ns, key.name);
  }
  if (const auto allowed = check_may_impersonate(user, {"impersonate", "", "users", "", std::string{name}}, cluster);
      !allowed)
    return allowed.error();
  User other{.name = std::string{name}, .role = Role::kMember, .groups = {kAuthenticatedGroup}};
  for (const Credential* credential : cluster.list<Credential>()) {
    if (credential->user == name && credential->expires >= now) add_rights_of(*credential, other);
  }
  return other;
}

}  // namespace

ApiResult<User> authenticate(const api::Request& request, const Authority& authority, const Cluster* cluster,
                             WallTime now) {
  if (const auto route = api::NodeRoute::parse(request.path); route && route->what == "join")
    return holder_of_join_token(request, route->node, authority, cluster, now);
  const std::optional<api::Peer>& peer = request.peer;
  if (!peer) {
    const std::string_view header = request.header("authorization");
    return header.empty() ? anonymous_user() : holder_of_bearer(header, authority, cluster, now);
  }
  if (peer->expires < now) return ApiError{401, "the certificate expired at " + format_rfc3339(peer->expires)};
  if (api::is_coordinator(peer))
    return User{peer->name.empty() ? "root" : "root@" + peer->name, Role::kRoot, peer->name};
  if (peer->group == api::kUsers || peer->group == api::kAdministrators) return holder_of_kubeconfig(*peer, cluster);
  return User{peer->name, Role::kNode, "", peer->fingerprint, {std::string{api::kNodes}}};
}

bool is_signed_bearer(std::string_view header, const Authority& authority) {
  return static_cast<bool>(read_bearer(header, authority));
}

ApiResult<User> impersonate(const api::Request& request, const User& user, const Cluster& cluster, WallTime now) {
  const std::string_view name = request.header("impersonate-user");
  const auto [first_group, last_group] = request.headers.equal_range("impersonate-group");
  if (name.empty() && first_group == last_group) return user;
  if (name.empty()) return ApiError{400, "to impersonate a group, name a user too"};
  if (user.role != Role::kMember && user.role != Role::kRoot)
    return ApiError{403, printable(user.name) + " may not impersonate anyone"};
  auto other = user_to_impersonate(name, user, cluster, now);
  if (!other) return other;
  for (const auto& [header, group] : std::ranges::subrange{first_group, last_group}) {
    if (const auto allowed = check_may_impersonate(user, {"impersonate", "", "groups", "", group}, cluster); !allowed)
      return allowed.error();
    other->groups.push_back(group);
  }
  return other;
}

}  // namespace podkeeper::coordinator
