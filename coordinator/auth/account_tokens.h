// The tokens of ServiceAccounts: JSON Web Tokens with Kubernetes' claims. Only coordinators verify them, so they are
// signed with a secret key (HS256).
#pragma once

#include "coordinator/model/api_error.h"
#include "coordinator/model/cluster.h"

namespace podkeeper::coordinator {

inline constexpr const char* kApiAudience = "https://kubernetes.default.svc.cluster.local";
inline constexpr std::size_t kLongestToken = 8192;

// One life of an object. Another of the same name is not it.
struct Referent {
  ObjectKey key;
  std::string uid;

  bool operator==(const Referent&) const = default;
};

struct TokenClaims {
  Referent account;
  std::optional<Referent> bound_to;  // A Pod, a Secret or a Node, with which the token ends.
  std::vector<std::string> audiences;
  WallTime issued;
  WallTime expires;

  bool operator==(const TokenClaims&) const = default;
};

// The same claims give the same token.
std::string sign_token(const TokenClaims& claims, std::string_view key);
// It parses nothing that was not signed with the key.
Result<TokenClaims> read_token(std::string_view token, std::string_view key);

// Answers a TokenRequest for the account.
ApiResult<json::value> request_token(const ObjectKey& account, JsonView request, const Cluster& cluster,
                                     std::string_view key, WallTime now);

}  // namespace podkeeper::coordinator
