// Issues, lists and revokes kubeconfigs and join tokens. Each has a record in the cluster, and is void without it.
#pragma once

#include "coordinator/auth/authority.h"
#include "coordinator/engine/writer.h"

namespace podkeeper::coordinator {

// The one id of all that release 0.1 has issued.
inline constexpr const char* kUnrecordedId = "unrecorded";

// Null if the credential has been revoked.
const Credential* find_credential(const std::string& id, const Cluster& cluster);

// The requests are those of `podkeeper kubeconfig` and `podkeeper token`. `address` is for one that names none.
ApiResult<api::Response> issue_kubeconfig(Writer& writer, const Authority& authority, JsonView request,
                                          const api::Address& address);
ApiResult<api::Response> issue_join_token(Writer& writer, const Authority& authority, JsonView request,
                                          const api::Address& address);

// Those that still work, the oldest first.
json::array list_credentials(const Cluster& cluster, WallTime now);
// By a user's name or by an id. Returns their rows of the list.
ApiResult<json::array> revoke_credentials(Writer& writer, std::string_view name);

}  // namespace podkeeper::coordinator
