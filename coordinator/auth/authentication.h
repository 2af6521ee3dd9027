// Who has sent a request.
#pragma once

#include "coordinator/auth/authority.h"
#include "coordinator/model/request_info.h"

namespace podkeeper::coordinator {

inline User anonymous_user() {
  return {.name = "system:anonymous", .role = User::Role::kAnonymous, .groups = {"system:unauthenticated"}};
}

// By the client's certificate, by its bearer token, or by the token in the body of a request to join. A coordinator
// that does not lead has no cluster: it checks signatures and times alone, and the leader checks again.
ApiResult<User> authenticate(const api::Request& request, const Authority& authority, const Cluster* cluster,
                             WallTime now);

// Whether the value of an Authorization header is a token that this authority has signed.
bool is_signed_bearer(std::string_view header, const Authority& authority);

// The user whom the request's Impersonate headers name, if `user` may act as them. Without such headers, `user`.
ApiResult<User> impersonate(const api::Request& request, const User& user, const Cluster& cluster, WallTime now);

}  // namespace podkeeper::coordinator
