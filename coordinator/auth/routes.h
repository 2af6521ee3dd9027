// What a request asks for, in the words in which rights are given.
#pragma once

#include "api/http/http.h"
#include "coordinator/model/request_info.h"

namespace podkeeper::coordinator {

// A route under /podkeeper/v1/. RBAC gives no right to these, and one that is not in the table is not served.
struct OwnRoute {
  // Root may use every route.
  enum class Audience : std::uint8_t { kRoot, kAdministrator, kNode, kJoiningNode };

  std::string_view method;
  std::string_view path;  // * stands for one step.
  Audience audience;
};

std::span<const OwnRoute> own_routes();
// Null if the request is for none of them.
const OwnRoute* own_route_of(const RequestInfo& request);

// It never fails: a path that is not served is refused only after the user has been authorized for it.
RequestInfo describe(const api::Request& request, User user);

// The right that the request needs.
Action action_of(const RequestInfo& request);

}  // namespace podkeeper::coordinator
