// The cluster's certificate authority. It signs the certificates and join tokens that say who belongs to the cluster.
#pragma once

#include "api/node/join_token.h"
#include "coordinator/model/api_error.h"
#include "coordinator/model/cluster.h"

namespace podkeeper::coordinator {

inline constexpr std::string_view kNodeUserPrefix = "system:node:";

// A node's uid is made from the fingerprint of its key, so that no certificate outlives its node.
std::string uid_for_key(std::string_view fingerprint);
// The id of a kubeconfig, from the fingerprint of its key.
std::string credential_id(std::string_view fingerprint);

// A field of the authority's object. Without it, the kubeconfigs and join tokens of release 0.1 are accepted, of which
// there is no record.
inline constexpr const char* kUnrecordedRevoked = "unrecordedRevoked";

class Authority {
 public:
  // A cluster that holds nothing but a new authority.
  static Snapshot found_cluster();
  // The authority's own object. Its uid is new after each restore, and so names one unbroken history of revisions.
  static JsonView document_in(const Snapshot& cluster);
  static Result<Authority> of(JsonView document, Duration node_certificate_lifetime = {});
  static Result<Authority> in(const Snapshot& cluster, Duration node_certificate_lifetime = {});

  const std::string& pin() const { return pin_; }
  const std::string& certificate() const { return own_.certificate; }
  // What the tokens of ServiceAccounts are signed with.
  const std::string& token_key() const { return token_key_; }
  // For a coordinator that clients reach at `host`, and pods by the Service `kubernetes`.
  Result<api::TlsContext> server_context(const std::string& host, const api::NetworkSettings& network) const;
  Result<api::Credentials> new_coordinators_credentials(const std::string& machine) const;
  Result<api::Credentials> new_users_credentials(const std::string& user, Duration lifetime) const;
  api::JoinToken new_join_token(const api::Address& address, const std::string& id, WallTime expires) const;

  // Returns the token's id, which is empty if it is of release 0.1.
  ApiResult<std::string> check_join_token(std::string_view secret, WallTime now) const;
  ApiResult<api::NodeCertificate> certify(const Node& node, const std::string& public_key) const;

 private:
  Result<api::Credentials> issue_with_new_key(api::CertificateOrder order) const;

  api::Credentials own_;
  std::string pin_;
  std::string token_key_;
  Duration node_certificate_lifetime_{};
};

}  // namespace podkeeper::coordinator
