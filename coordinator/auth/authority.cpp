#include "coordinator/auth/authority.h"

#include <fmt/core.h>

#include "base/os/host.h"
#include "coordinator/model/names.h"

namespace podkeeper::coordinator {
namespace {

// A clock that shows an earlier time has not been set.
constexpr WallTime kEarliestTrueTime{std::chrono::sys_days{std::chrono::year{2025} / 1 / 1}};
constexpr Duration kRenewalWithoutClock = 10min;
constexpr std::size_t kSignatureSize = 20;

// A join token's secret is its terms, signed. The terms are SECONDS.ID: its expiry, and the name of its record.
std::string signed_terms(const std::string& key, std::string_view terms) {
  return api::keyed_digest(key, "join until " + std::string{terms}).substr(0, kSignatureSize) + std::string{terms};
}

std::string hex_of(std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return digits;
}

}  // namespace

std::string credential_id(std::string_view fingerprint) { return hex_of(fingerprint.substr(0, 6)); }

// UUID version 8.
std::string uid_for_key(std::string_view fingerprint) {
  const std::string digits = hex_of(fingerprint);
  return fmt::format("{}-{}-8{}-8{}-{}", digits.substr(0, 8), digits.substr(8, 4), digits.substr(12, 3),
                     digits.substr(15, 3), digits.substr(18, 12));
}

Snapshot Authority::found_cluster() {
  const json::object metadata{{"name", authority_key().name}, {"uid", random_uuid()}};
  Snapshot cluster{1};
  cluster.documents.push_back({{"kind", authority_key().kind},
                               {"metadata", metadata},
                               {"key", api::new_private_key()},
                               {kUnrecordedRevoked, true}});
  return cluster;
}

Result<Authority> Authority::of(JsonView document, Duration node_certificate_lifetime) {
  Authority authority;
  authority.node_certificate_lifetime_ = node_certificate_lifetime;
  authority.own_.key = document["key"].string();
  const auto public_key = api::public_key_of(authority.own_.key);
  if (!public_key) return Error{"the cluster's authority is missing or damaged; restore a backup"};
  authority.pin_ = *api::fingerprint_of(*public_key);
  authority.token_key_ = api::keyed_digest(authority.own_.key, "service account tokens");
  // The key is the authority. Any certificate of that key and name stands for any other.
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
Result<api::TlsContext> Authority::server_context(const std::string& host, const api::NetworkSettings& network) const {
  api::CertificateOrder order{api::Purpose::kServer, "", api::kServerName};
  order.aliases = {"DNS:kubernetes", "DNS:kubernetes.default", "DNS:kubernetes.default.svc",
                   "DNS:kubernetes.default.svc." + network.domain};
  for (std::int64_t index = 1; index <= kApiAddressChoices; ++index)
    order.aliases.push_back("IP:" + network.service_range.at(index).text());
  if (Ipv4::parse(host)) order.aliases.push_back("IP:" + host);
  const auto own = issue_with_new_key(std::move(order));
  if (!own) return own.error();
  return api::TlsContext::make(api::TlsContext::Side::kServer, {own->key, own->certificate + own_.certificate}, pin_);
}

Result<api::Credentials> Authority::new_coordinators_credentials(const std::string& machine) const {
  return issue_with_new_key({api::Purpose::kClient, "", machine, std::string{api::kCoordinators}});
}

Result<api::Credentials> Authority::new_users_credentials(const std::string& user, Duration lifetime) const {
  return issue_with_new_key({api::Purpose::kClient, "", user, std::string{api::kUsers}, lifetime});
}

api::JoinToken Authority::new_join_token(const api::Address& address, const std::string& id, WallTime expires) const {
  return {address, pin_, signed_terms(own_.key, fmt::format("{}.{}", expires.time_since_epoch() / 1s, id))};
}

ApiResult<std::string> Authority::check_join_token(std::string_view secret, WallTime now) const {
  const std::string_view text = secret.substr(std::min(kSignatureSize, secret.size()));
  if (!api::secrets_match(secret, signed_terms(own_.key, text)))
    return ApiError{401, "the join token is not one of this cluster's"};
  const auto terms = split(text, '.');
  if (const WallTime expired{parse_integer(terms.front()).value_or(0) * 1s}; expired <= now)
    return ApiError{401,
                    "the join token expired at " + format_rfc3339(expired) + "; make another with `podkeeper token`"};
  return std::string{terms.size() > 1 ? terms[1] : ""};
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
