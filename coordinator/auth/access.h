// The first three steps of every request: who sent it, what does it ask, and may they.
#pragma once

#include "coordinator/auth/authority.h"
#include "coordinator/model/request_info.h"

namespace podkeeper::coordinator {

enum class Verdict : std::uint8_t { kAllowed, kLeaderDecides };
// A coordinator that does not lead has no cluster, and leaves to the leader whatever depends on one. What depends on
// the body of a write is for admission.
ApiResult<Verdict> authorize(const RequestInfo& request, const Cluster* cluster);

struct Access {
  User sender;       // Anonymous if the credential was refused.
  RequestInfo info;  // Its user is the sender, or whom the sender impersonates.
  ApiResult<Verdict> verdict;
};

Access check_access(const api::Request& request, const Authority& authority, const Cluster* cluster, WallTime now);

}  // namespace podkeeper::coordinator
