// The first three steps of every request: who sent it, what does it ask, and may they. No other code grants or denies.
#pragma once

#include "coordinator/auth/authority.h"
#include "coordinator/model/request_info.h"

namespace podkeeper::coordinator {

// By the client's certificate; or by the token in its body, if the request is to join.
ApiResult<User> authenticate(const api::Request& request, const Authority& authority, WallTime now);

// It never fails: a path that is not served is refused only after the user has been authorized for it.
RequestInfo describe(const api::Request& request, User user);

enum class Verdict : std::uint8_t { kAllowed, kLeaderDecides };
// A coordinator that does not lead has no cluster, and leaves to the leader whatever depends on one.
ApiResult<Verdict> authorize(const RequestInfo& request, const Cluster* cluster);

}  // namespace podkeeper::coordinator
