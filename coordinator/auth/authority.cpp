#include "coordinator/auth/authority.h"

#include <fmt/core.h>

#include "base/base64.h"
#include "base/os/host.h"

namespace podkeeper::coordinator {
namespace {

constexpr Duration kYear = 24h * 365;
// A clock that shows an earlier time has not been set.
constexpr WallTime kEarliestTrueTime{std::chrono::sys_days{std::chrono::year{2025} / 1 / 1}};
constexpr Duration kRenewalWithoutClock = 10min;
constexpr std::size_t kSignatureSize = 20;

// A token's secret is its expiry, signed; so none need be stored.
std::string signed_expiry(const std::string& key, std::string_view seconds) {
  return api::keyed_digest(key, "join until " + std::string{seconds}).substr(0, kSignatureSize) + std::string{seconds};
}

}  // namespace

// UUID version 8.
std::string uid_for_key(std::string_view fingerprint) {
  std::string digits;
  for (const char byte : fingerprint) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return fmt::format("{}-{}-8{}-8{}-{}", digits.substr(0, 8), digits.substr(8, 4), digits.substr(12, 3),
                     digits.substr(15, 3), digits.substr(18, 12));
}

Snapshot Authority::found_cluster() {
  const json::object metadata{{"name", authority_key().name}, {"uid", random_uuid()}};
  Snapshot cluster{1};
  cluster.documents.push_back(
      {{"kind", authority_key().kind}, {"metadata", metadata}, {"key", api::new_private_key()}});
  return cluster;
}

Result<Authority> Authority::of(JsonView document, Duration node_certificate_lifetime) {
  Authority authority;
  authority.node_certificate_lifetime_ = node_certificate_lifetime;
  authority.own_.key = document["key"].string();
  const auto public_key = api::public_key_of(authority.own_.key);
  if (!public_key) return Error{"the cluster's authority is missing or damaged; restore a backup"};
  authority.pin_ = *api::fingerprint_of(*public_key);
  // The key is the authority. Any certificate of that key and name stands for any other, so none is stored to expire.
  const auto certificate =
      api::issue_certificate({api::Purpose::kAuthority, *public_key, "podkeeper authority"}, authority.own_);
  if (!certificate) return certificate.error();
  authority.own_.certificate = *certificate;
  return authority;
}

JsonView Authority::document_in(const Snapshot& cluster) {
  const auto found = std::ranges::find(cluster.documents, authority_key(), ObjectKey::of);
  return found == cluster.documents.end() ? JsonView{} : JsonView{*found};
}

Result<Authority> Authority::in(const Snapshot& cluster, Duration node_certificate_lifetime) {
  return of(document_in(cluster), node_certificate_lifetime);
}

Result<api::Credentials> Authority::issue_with_new_key(api::CertificateOrder order) const {
  const std::string key = api::new_private_key();
  order.public_key = api::public_key_of(key).value_or("");
  const auto certificate = api::issue_certificate(order, own_);
  if (!certificate) return certificate.error();
  return api::Credentials{key, *certificate};
}

// The server's key is never stored, and goes with the process.
Result<api::TlsContext> Authority::server_context() const {
  const auto own = issue_with_new_key({api::Purpose::kServer, "", api::kServerName});
  if (!own) return own.error();
  return api::TlsContext::make(api::TlsContext::Side::kServer, {own->key, own->certificate + own_.certificate}, pin_);
}

Result<api::Credentials> Authority::new_coordinators_credentials(const std::string& machine) const {
  return issue_with_new_key({api::Purpose::kClient, "", machine, std::string{api::kCoordinators}});
}

api::JoinToken Authority::new_token(const api::Address& address, WallTime expires) const {
  return {address, pin_, signed_expiry(own_.key, std::to_string(expires.time_since_epoch() / 1s))};
}

ApiResult<json::value> Authority::new_kubeconfig(const api::Address& address) const {
  const auto admin = issue_with_new_key({api::Purpose::kClient, "", "admin", std::string{api::kAdministrators}, kYear});
  if (!admin) return ApiError{500, admin.error().message};
  const auto named = [](const char* field, json::value content) {
    return json::array(1, json::value{{"name", "podkeeper"}, {field, std::move(content)}});
  };
  return json::value{{"apiVersion", "v1"},
                     {"kind", "Config"},
                     {"current-context", "podkeeper"},
                     {"clusters", named("cluster", {{"server", "https://" + address.authority()},
                                                    {"tls-server-name", api::kServerName},
                                                    {"certificate-authority-data", encode_base64(own_.certificate)}})},
                     {"users", named("user", {{"client-certificate-data", encode_base64(admin->certificate)},
                                              {"client-key-data", encode_base64(admin->key)}})},
                     {"contexts", named("context", {{"cluster", "podkeeper"}, {"user", "podkeeper"}})}};
}

ApiResult<void> Authority::check_token(std::string_view secret, WallTime now) const {
  const std::string_view seconds = secret.substr(std::min(kSignatureSize, secret.size()));
  if (!api::secrets_match(secret, signed_expiry(own_.key, seconds)))
    return ApiError{401, "the join token is not one of this cluster's"};
  if (const WallTime expired{parse_integer(seconds).value_or(0) * 1s}; expired <= now)
    return ApiError{401,
                    "the join token expired at " + format_rfc3339(expired) + "; make another with `podkeeper token`"};
  return {};
}

ApiResult<api::NodeCertificate> Authority::certify(const Node& node, const std::string& public_key) const {
  const auto fingerprint = api::fingerprint_of(public_key);
  if (!fingerprint || uid_for_key(*fingerprint) != node.uid) return forbidden(node.key, "that is not its key");
  // A lifetime that counted from an unset clock would be over the moment that the clock was set.
  const bool knows_the_time = wall_now() >= kEarliestTrueTime;
  const auto certificate = api::issue_certificate(
      {api::Purpose::kClient, public_key, std::string{kNodeUserPrefix} + node.key.name, std::string{api::kNodes},
       knows_the_time ? std::optional{node_certificate_lifetime_} : std::nullopt},
      own_);
  if (!certificate) return ApiError{500, certificate.error().message};
  return api::NodeCertificate{*certificate, knows_the_time ? node_certificate_lifetime_ / 4 : kRenewalWithoutClock};
}

}  // namespace podkeeper::coordinator
