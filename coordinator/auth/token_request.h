#pragma once

#include "coordinator/model/api_error.h"
#include "coordinator/model/cluster.h"

namespace podkeeper::coordinator {

// Answers a TokenRequest for the account.
ApiResult<json::value> request_token(const ObjectKey& account, JsonView request, const Cluster& cluster,
                                     std::string_view key, WallTime now);

}  // namespace podkeeper::coordinator
