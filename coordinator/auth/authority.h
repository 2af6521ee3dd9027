// Who belongs to the cluster. The authority's key is stored with the objects, as a kind that the API does not serve.
#pragma once

#include "api/node/join_token.h"
#include "coordinator/engine/registry.h"
#include "coordinator/store/database.h"

namespace podkeeper::coordinator {

class Authority {
 public:
  static ObjectKey key() { return {"Authority", "", "cluster"}; }
  // A cluster that holds nothing but a new authority.
  static Result<Database::Snapshot> found_cluster();
  // Its uid is new after each restore, and so names one unbroken history of revisions.
  static JsonView document_in(const Database::Snapshot& cluster);
  static Result<Authority> of(JsonView document, Duration node_certificate_lifetime = {});
  static Result<Authority> in(const Database::Snapshot& cluster, Duration node_certificate_lifetime = {});

  const std::string& pin() const { return pin_; }
  Result<api::TlsContext> server_context() const;
  Result<api::Credentials> new_coordinators_credentials(const std::string& machine) const;
  api::JoinToken new_token(const api::Address& address, WallTime expires) const;
  ApiResult<json::value> new_kubeconfig(const api::Address& address) const;

  // Registers the node, unless it has been already with this very key.
  ApiResult<api::NodeCertificate> join(Registry& registry, const std::string& node,
                                       const api::JoinRequest& request) const;
  ApiResult<api::NodeCertificate> certify(const StoredObject& node, const std::string& public_key) const;

 private:
  Result<api::Credentials> issue_with_new_key(api::CertificateOrder order) const;

  api::Credentials own_;
  std::string pin_;
  Duration node_certificate_lifetime_{};
};

// Of a peer whose certificate is current. A node's uid is made from its key, so that no certificate outlives its node.
ApiResult<void> authorize(const std::optional<api::Peer>& sender, const std::optional<api::NodeRoute>& route,
                          const Cluster& cluster);

}  // namespace podkeeper::coordinator
