#include "coordinator/auth/token_request.h"

#include "api/kube/account_token.h"
#include "base/json_fields.h"

namespace podkeeper::coordinator {
namespace {

ApiResult<api::Referent> find_bound_object(JsonView reference, const ObjectKey& account, const Cluster& cluster) {
  if (!has_word(api::kBindableKinds, reference["kind"].text()))
    return ApiError{400, "a token can be bound only to a Pod, a Secret or a Node"};
  const api::Referent wanted = api::Referent::in(reference, reference["kind"].text(), account.ns);
  const StoredObject* object = cluster.find(wanted.key);
  if (object == nullptr) return not_found(wanted.key);
  if (!wanted.uid.empty() && wanted.uid != object->uid) return conflict(wanted.key, "it has another uid");
  if (const Pod* pod = if_a<Pod>(object); pod != nullptr && pod->account() != account)
    return ApiError{400, "the pod " + pod->key.name + " runs with another ServiceAccount"};
  return api::Referent{object->key, object->uid};
}

}  // namespace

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

  api::TokenClaims claims{
      {account, stored->uid}, std::nullopt, JsonView{spec}["audiences"].strings(), now, now + lifetime};
  if (claims.audiences.empty()) claims.audiences = {api::kApiAudience};
  if (const JsonView reference = JsonView{spec}["boundObjectRef"]) {
    const auto bound = find_bound_object(reference, account, cluster);
    if (!bound) return bound.error();
    claims.bound_to = *bound;
  }
  const std::string token = api::sign_token(claims, key);
  if (token.size() > api::kLongestToken)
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
