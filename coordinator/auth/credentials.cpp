#include "coordinator/auth/credentials.h"

#include "base/base64.h"

namespace podkeeper::coordinator {
namespace {

constexpr const char* kAdministratorName = "admin";
constexpr std::size_t kLongestUserName = 128;

bool accepts_unrecorded(const Cluster& cluster) {
  const StoredObject* authority = cluster.find(authority_key());
  return authority != nullptr && !(*authority)[kUnrecordedRevoked].is_true();
}

const Credential& unrecorded_credential() {
  static const Credential kUnrecorded{{{"kind", Credential::kKind},
                                       {"metadata", {{"name", kUnrecordedId}}},
                                       {"user", kAdministratorName},
                                       {"role", "cluster-admin"}},
                                      {}};
  return kUnrecorded;
}

json::value row_for(const Credential& credential) {
  return {{"id", credential.key.name},
          {"user", credential.user},
          {"role", credential.role},
          {"namespace", credential.role_namespace},
          {"issued", credential.metadata()["creationTimestamp"].text()},
          {"issuedBy", credential["issuedBy"].text()},
          {"expires", credential["expires"].text()}};
}

ApiResult<Duration> lifetime_in(JsonView request) {
  const std::int64_t seconds = request["seconds"].integer().value_or(kLongestPeriod.count());
  if (seconds < 1) return ApiError{400, "--ttl must be at least 1s"};
  return clamped_seconds(seconds);
}

ApiResult<void> check_holder(const std::string& user, const Grant& grant) {
  if (user.empty() || user.size() > kLongestUserName || printable(user) != user || words(user).size() != 1 ||
      trim(user) != user)
    return ApiError{400, "--user " + quote(user) + " must be one word of at most 128 characters, like ada@example.com"};
  // The audit log and the bindings would take its holder for someone else.
  if (user.starts_with("system:") || user == "root" || user.starts_with("root@") || user == kUnrecordedId)
    return ApiError{400, "--user " + quote(user) + " is a name that podkeeper itself uses"};
  if (!has_word("view edit admin cluster-admin", grant.role))
    return ApiError{400, "--role " + quote(grant.role) + " must be view, edit, admin or cluster-admin"};
  if (const auto fault = manifests::dns_label_problem(grant.ns); !grant.ns.empty() && !fault.empty())
    return ApiError{400, "the namespace " + quote(grant.ns) + " " + std::string{fault}};
  return {};
}

// The expired records go now, when an administrator is at hand and has found the clock fit to issue by.
void record_credential(Writer& writer, const std::string& id, json::object fields, WallTime expires) {
  for (const Credential* other : writer.cluster().list<Credential>()) {
    if (other->expires < writer.now().wall) writer.erase(ObjectKey{other->key});
  }
  fields.insert({{"kind", Credential::kKind},
                 {"metadata", {{"name", id}}},
                 {"issuedBy", writer.user().name},
                 {"expires", format_rfc3339(expires)}});
  writer.put(std::move(fields));
}

json::value kubeconfig_for(const api::Credentials& user, const std::string& ns, const api::Address& address,
                           const Authority& authority) {
  const auto named = [](const char* field, json::value content) {
    return json::array(1, json::value{{"name", "podkeeper"}, {field, std::move(content)}});
  };
  json::object context{{"cluster", "podkeeper"}, {"user", "podkeeper"}};
  if (!ns.empty()) context["namespace"] = ns;
  return {{"apiVersion", "v1"},
          {"kind", "Config"},
          {"current-context", "podkeeper"},
          {"clusters", named("cluster", {{"server", "https://" + address.authority()},
                                         {"tls-server-name", api::kServerName},
                                         {"certificate-authority-data", encode_base64(authority.certificate())}})},
          {"users", named("user", {{"client-certificate-data", encode_base64(user.certificate)},
                                   {"client-key-data", encode_base64(user.key)}})},
          {"contexts", named("context", std::move(context))}};
}

}  // namespace

const Credential* find_credential(const std::string& id, const Cluster& cluster) {
  if (id == kUnrecordedId) return accepts_unrecorded(cluster) ? &unrecorded_credential() : nullptr;
  return cluster.find<Credential>("", id);
}

ApiResult<api::Response> issue_kubeconfig(Writer& writer, const Authority& authority, JsonView request,
                                          const api::Address& address) {
  const bool is_named = request["user"] || request["role"];
  const std::string user = is_named ? request["user"].string() : kAdministratorName;
  const Grant grant{is_named ? request["role"].string() : "cluster-admin", request["namespace"].string()};
  if (const auto fit = check_holder(user, grant); !fit) return fit.error();
  const auto lifetime = lifetime_in(request);
  if (!lifetime) return lifetime.error();
  const auto issued = authority.new_users_credentials(user, *lifetime);
  const auto public_key = issued ? api::public_key_of(issued->key) : issued.error();
  const auto fingerprint = public_key ? api::fingerprint_of(*public_key) : public_key.error();
  if (!fingerprint) return ApiError{500, fingerprint.error().message};
  record_credential(writer, credential_id(*fingerprint),
                    {{"user", user}, {"role", grant.role}, {"roleNamespace", grant.ns}}, writer.now().wall + *lifetime);

  api::Response response = api::json_response(
      kubeconfig_for(*issued, grant.ns, api::parse_address(request["address"].text()).value_or(address), authority));
  if (!grant.ns.empty() && writer.cluster().find_namespace(grant.ns) == nullptr)
    response.warnings.push_back("there is no namespace " + grant.ns + " yet, and this user cannot make it");
  return response;
}

ApiResult<api::Response> issue_join_token(Writer& writer, const Authority& authority, JsonView request,
                                          const api::Address& address) {
  const auto lifetime = lifetime_in(request);
  if (!lifetime) return lifetime.error();
  const WallTime expires = writer.now().wall + *lifetime;
  const std::string id = credential_id(api::random_bytes(32));
  record_credential(writer, id, {}, expires);
  const api::Address named = api::parse_address(request["address"].text()).value_or(address);
  return api::json_response(
      {{"token", authority.new_join_token(named, id, expires).text()}, {"address", named.authority()}});
}

json::array list_credentials(const Cluster& cluster, WallTime now) {
  ListOf<Credential> credentials = cluster.list<Credential>();
  std::ranges::sort(credentials, {}, &StoredObject::uid);
  json::array rows;
  if (accepts_unrecorded(cluster)) rows.push_back(row_for(unrecorded_credential()));
  for (const Credential* credential : credentials) {
    if (credential->expires >= now) rows.push_back(row_for(*credential));
  }
  return rows;
}

ApiResult<json::array> revoke_credentials(Writer& writer, std::string_view name) {
  json::array revoked;
  // The expired ones too, in case it is this clock that is wrong.
  for (const json::value& row : list_credentials(writer.cluster(), WallTime::min())) {
    const std::string id = JsonView{row}["id"].string();
    if (name.empty() || (name != id && name != JsonView{row}["user"].text())) continue;
    revoked.push_back(row);
    id == kUnrecordedId ? writer.patch(*writer.cluster().find(authority_key()), {{kUnrecordedRevoked, true}})
                        : writer.erase({Credential::kKind, "", id});
  }
  if (revoked.empty())
    return ApiError{404, "no credential has the user or the id " + quote(name) + "; see `podkeeper credentials list`"};
  return revoked;
}

}  // namespace podkeeper::coordinator
