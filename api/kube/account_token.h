// The tokens of ServiceAccounts: JSON Web Tokens with Kubernetes' claims. Only coordinators verify them, so they are
// signed with a secret key (HS256).
#pragma once

#include "manifests/objects/manifest_file.h"

namespace podkeeper::api {

inline constexpr const char* kApiAudience = "https://kubernetes.default.svc.cluster.local";
inline constexpr std::string_view kAccountUserPrefix = "system:serviceaccount:";
inline constexpr std::string_view kBindableKinds = "Pod Secret Node";
inline constexpr std::size_t kLongestToken = 8192;

// One life of an object. Another of the same name is not it.
struct Referent {
  manifests::ObjectKey key;
  std::string uid;

  // From {name, uid}. The namespace counts only if the kind has one.
  static Referent in(JsonView reference, std::string_view kind, const std::string& ns);
  bool operator==(const Referent&) const = default;
};

struct TokenClaims {
  Referent account;
  std::optional<Referent> bound_to;  // The token ends with it.
  std::vector<std::string> audiences;
  WallTime issued;
  WallTime expires;

  static TokenClaims in(JsonView payload);
  bool operator==(const TokenClaims&) const = default;
};

// The same claims give the same token.
std::string sign_token(const TokenClaims& claims, std::string_view key);
// It parses nothing that was not signed with the key.
Result<TokenClaims> read_token(std::string_view token, std::string_view key);

}  // namespace podkeeper::api
