#include "coordinator/auth/account_tokens.h"

#include "base/base64.h"
#include "base/json_fields.h"
#include "coordinator/rules/rbac.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::string_view kBindableKinds = "Pod Secret Node";

std::string with_signature(const std::string& payload, std::string_view key) {
  const std::string text = encode_base64_url(R"({"alg":"HS256","typ":"JWT"})") + "." + payload;
  return text + "." + encode_base64_url(api::keyed_digest(key, text));
}

json::value claim_about(const Referent& object) { return {{"name", object.key.name}, {"uid", object.uid}}; }

Referent referent_in(JsonView claim, std::string_view kind, const std::string& ns) {
  return {{std::string{kind}, manifests::traits_of(kind).namespaced ? ns : "", claim["name"].string()},
          claim["uid"].string()};
}

WallTime time_claimed(JsonView seconds) {
  return WallTime{std::clamp<std::int64_t>(number_in(seconds), 0, Duration::max() / 1s) * 1s};
}

ApiResult<Referent> find_bound_object(JsonView reference, const ObjectKey& account, const Cluster& cluster) {
  if (!has_word(kBindableKinds, reference["kind"].text()))
    return ApiError{400, "a token can be bound only to a Pod, a Secret or a Node"};
  const Referent wanted = referent_in(reference, reference["kind"].text(), account.ns);
  const StoredObject* object = cluster.find(wanted.key);
  if (object == nullptr) return not_found(wanted.key);
  if (!wanted.uid.empty() && wanted.uid != object->uid) return conflict(wanted.key, "it has another uid");
  if (const Pod* pod = if_a<Pod>(object); pod != nullptr && pod->account() != account)
    return ApiError{400, "the pod " + pod->key.name + " runs with another ServiceAccount"};
  return Referent{object->key, object->uid};
}

}  // namespace

std::string sign_token(const TokenClaims& claims, std::string_view key) {
  const ObjectKey& account = claims.account.key;
  json::object objects{{"namespace", account.ns}, {"serviceaccount", claim_about(claims.account)}};
  if (claims.bound_to) objects[lower_case(claims.bound_to->key.kind)] = claim_about(*claims.bound_to);
  const std::int64_t issued = claims.issued.time_since_epoch() / 1s;
  const json::value payload{{"aud", to_json(claims.audiences)},
                            {"exp", claims.expires.time_since_epoch() / 1s},
                            {"iat", issued},
                            {"iss", kApiAudience},
                            {"kubernetes.io", std::move(objects)},
                            {"nbf", issued},
                            {"sub", user_of_account(account.ns, account.name).name}};
  return with_signature(encode_base64_url(to_text(payload)), key);
}

Result<TokenClaims> read_token(std::string_view token, std::string_view key) {
  if (token.size() > kLongestToken) return Error{"the bearer token is longer than the limit of 8Ki"};
  const auto parts = split(token, '.');
  if (parts.size() != 3 || !api::secrets_match(token, with_signature(std::string{parts[1]}, key)))
    return Error{"the bearer token is not one of this cluster's"};
  const json::value document = parse_json(decode_base64_url(parts[1])).value_or({});
  const JsonView payload = document;
  const JsonView objects = payload["kubernetes.io"];
  const std::string ns = objects["namespace"].string();
  TokenClaims claims{.account = referent_in(objects["serviceaccount"], ServiceAccount::kKind, ns),
                     .audiences = payload["aud"].strings(),
                     .issued = time_claimed(payload["iat"]),
                     .expires = time_claimed(payload["exp"])};
  for (const std::string_view kind : words(kBindableKinds)) {
    if (const JsonView claim = objects[lower_case(kind)]) claims.bound_to = referent_in(claim, kind, ns);
  }
  return claims;
}

ApiResult<json::value> request_token(const ObjectKey& account, JsonView request, const Cluster& cluster,
                                     std::string_view key, WallTime now) {
  const StoredObject* stored = cluster.find(account);
  if (stored == nullptr) return not_found(account);
  const manifests::SourceMap nowhere;
  Diagnostics findings;
  json::value spec =
      conform(manifests::Field{request, nowhere, findings}["spec"], manifests::kubernetes_schema(), "TokenRequestSpec");
  if (has_errors(findings)) return invalid(account, findings);
  if (!spec.is_object()) spec = json::object{};
  const Duration lifetime = clamped_seconds(JsonView{spec}["expirationSeconds"].integer().value_or(3600));
  if (lifetime < 10min)
    return invalid(account, "spec.expirationSeconds", "may not specify a duration less than 10 minutes");

  TokenClaims claims{{account, stored->uid}, std::nullopt, JsonView{spec}["audiences"].strings(), now, now + lifetime};
  if (claims.audiences.empty()) claims.audiences = {kApiAudience};
  if (const JsonView reference = JsonView{spec}["boundObjectRef"]) {
    const auto bound = find_bound_object(reference, account, cluster);
    if (!bound) return bound.error();
    claims.bound_to = *bound;
  }
  const std::string token = sign_token(claims, key);
  if (token.size() > kLongestToken)
    return invalid(account, "spec.audiences", "make the token longer than the limit of 8Ki");
  spec.as_object()["audiences"] = to_json(claims.audiences);
  spec.as_object()["expirationSeconds"] = lifetime / 1s;
  return json::value{{"kind", "TokenRequest"},
                     {"apiVersion", "authentication.k8s.io/v1"},
                     {"metadata", {{"name", account.name}, {"namespace", account.ns}}},
                     {"spec", std::move(spec)},
                     {"status", {{"token", token}, {"expirationTimestamp", format_rfc3339(claims.expires)}}}};
}

}  // namespace podkeeper::coordinator
