// The questions that users ask about themselves: `kubectl auth can-i`, `can-i --list` and `whoami`.
#pragma once

#include "coordinator/model/api_error.h"
#include "coordinator/model/cluster.h"
#include "coordinator/model/request_info.h"

namespace podkeeper::coordinator {

struct Review {
  std::string_view api_version;
  std::string_view kind;
  json::value (*status_for)(JsonView spec, const User&, const Cluster&);

  std::string resource() const { return lower_case(kind) + "s"; }
  // Nothing is stored.
  json::value answer(JsonView request, const User& user, const Cluster& cluster) const;
};

std::span<const Review> all_reviews();
// Null if the request is to create none.
const Review* review_in(const RequestInfo& request);

json::value user_info(const User& user);

}  // namespace podkeeper::coordinator
