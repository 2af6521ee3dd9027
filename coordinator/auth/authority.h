// The cluster's certificate authority. It signs the certificates and join tokens that say who belongs to the cluster.
#pragma once

#include "api/node/join_token.h"
#include "coordinator/model/api_error.h"
#include "coordinator/model/cluster.h"

namespace podkeeper::coordinator {

inline constexpr std::string_view kNodeUserPrefix = "system:node:";

// A node's uid is made from the fingerprint of its key, so that no certificate outlives its node.
std::string uid_for_key(std::string_view fingerprint);

class Authority {
 public:
  // A cluster that holds nothing but a new authority.
  static Snapshot found_cluster();
  // The authority's own object. Its uid is new after each restore, and so names one unbroken history of revisions.
  static JsonView document_in(const Snapshot& cluster);
  static Result<Authority> of(JsonView document, Duration node_certificate_lifetime = {});
  static Result<Authority> in(const Snapshot& cluster, Duration node_certificate_lifetime = {});

  const std::string& pin() const { return pin_; }
  Result<api::TlsContext> server_context() const;
  Result<api::Credentials> new_coordinators_credentials(const std::string& machine) const;
  api::JoinToken new_token(const api::Address& address, WallTime expires) const;
  ApiResult<json::value> new_kubeconfig(const api::Address& address) const;

  ApiResult<void> check_token(std::string_view secret, WallTime now) const;
  ApiResult<api::NodeCertificate> certify(const Node& node, const std::string& public_key) const;

 private:
  Result<api::Credentials> issue_with_new_key(api::CertificateOrder order) const;

  api::Credentials own_;
  std::string pin_;
  Duration node_certificate_lifetime_{};
};

}  // namespace podkeeper::coordinator
