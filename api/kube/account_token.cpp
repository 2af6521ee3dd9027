#include "api/kube/account_token.h"

#include "api/net/certificates.h"
#include "base/base64.h"
#include "base/json_fields.h"

namespace podkeeper::api {
namespace {

std::string with_signature(const std::string& payload, std::string_view key) {
  const std::string text = encode_base64_url(R"({"alg":"HS256","typ":"JWT"})") + "." + payload;
  return text + "." + encode_base64_url(keyed_digest(key, text));
}

json::value claim_about(const Referent& object) { return {{"name", object.key.name}, {"uid", object.uid}}; }

WallTime time_claimed(JsonView seconds) {
  return WallTime{std::clamp<std::int64_t>(seconds.integer().value_or(0), 0, Duration::max() / 1s) * 1s};
}

}  // namespace

Referent Referent::in(JsonView reference, std::string_view kind, const std::string& ns) {
  return {{std::string{kind}, manifests::traits_of(kind).namespaced ? ns : "", reference["name"].string()},
          reference["uid"].string()};
}

TokenClaims TokenClaims::in(JsonView payload) {
  const JsonView objects = payload["kubernetes.io"];
  const std::string ns = objects["namespace"].string();
  TokenClaims claims{.account = Referent::in(objects["serviceaccount"], "ServiceAccount", ns),
                     .audiences = payload["aud"].strings(),
                     .issued = time_claimed(payload["iat"]),
                     .expires = time_claimed(payload["exp"])};
  for (const std::string_view kind : words(kBindableKinds)) {
    if (const JsonView claim = objects[lower_case(kind)]) claims.bound_to = Referent::in(claim, kind, ns);
  }
  return claims;
}

std::string sign_token(const TokenClaims& claims, std::string_view key) {
  const manifests::ObjectKey& account = claims.account.key;
  json::object objects{{"namespace", account.ns}, {"serviceaccount", claim_about(claims.account)}};
  if (claims.bound_to) objects[lower_case(claims.bound_to->key.kind)] = claim_about(*claims.bound_to);
  const std::int64_t issued = claims.issued.time_since_epoch() / 1s;
  const json::value payload{{"aud", to_json(claims.audiences)},
                            {"exp", claims.expires.time_since_epoch() / 1s},
                            {"iat", issued},
                            {"iss", kApiAudience},
                            {"kubernetes.io", std::move(objects)},
                            {"nbf", issued},
                            {"sub", std::string{kAccountUserPrefix} + account.ns + ":" + account.name}};
  return with_signature(encode_base64_url(to_text(payload)), key);
}

Result<TokenClaims> read_token(std::string_view token, std::string_view key) {
  if (token.size() > kLongestToken) return Error{"the bearer token is longer than the limit of 8Ki"};
  const auto parts = split(token, '.');
  if (parts.size() != 3 || !secrets_match(token, with_signature(std::string{parts[1]}, key)))
    return Error{"the bearer token is not one of this cluster's"};
  const json::value payload = parse_json(decode_base64_url(parts[1])).value_or({});
  return TokenClaims::in(payload);
}

}  // namespace podkeeper::api
