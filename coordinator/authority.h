// Who belongs to the cluster. The authority's key is stored with the objects, as a kind that the API does not serve.
#pragma once

#include "api/join_token.h"
#include "coordinator/registry.h"

namespace podkeeper::coordinator {

class Authority {
 public:
  // Makes one if the cluster has none.
  static Result<Authority> open(Registry& registry, Duration node_certificate_lifetime);

  const std::string& pin() const { return pin_; }
  Result<api::TlsContext> server_context() const;
  api::JoinToken new_token(const api::Address& address, WallTime expires) const;
  Answer<json::value> new_kubeconfig(const api::Address& address) const;

  // Registers the node, unless it has been already with this very key.
  Answer<api::NodeCertificate> join(Registry& registry, const std::string& node, const api::JoinRequest& request) const;
  Answer<api::NodeCertificate> certify(const Item& node, const std::string& public_key) const;

 private:
  Result<api::Credentials> issue_with_new_key(api::CertificateOrder order) const;

  api::Credentials own_;
  std::string pin_;
  Duration node_certificate_lifetime_{};
};

// Whether a certificate is that node's. A node's uid is made from its key, so that no certificate outlives its node.
Answer<void> authenticate_node(const api::Peer& peer, const std::string& node, const Cluster& cluster);

}  // namespace podkeeper::coordinator
