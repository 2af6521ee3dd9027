#include "coordinator/rules/encryption.h"

namespace podkeeper::coordinator {

bool is_encryption_ready(const Cluster& cluster) {
  return std::ranges::any_of(cluster.nodes(), &Node::is_encryption_ready);
}

bool may_end_pending_encryption(const ClusterView& view) {
  if (view.settings.network.encryption == api::Encryption::kNone || is_encryption_ready(view.cluster)) return true;
  const Nodes nodes = view.cluster.nodes();
  // A node makes its key only once it has a tunnel. Until then there is no traffic that a switch could cut off.
  const bool has_tunnels = view.cluster.uses_network() && nodes.size() > 1;
  return std::ranges::all_of(nodes, [&](const Node* node) {
    // A silent node's pods may be running, and it would not hear of the switch.
    return has_tunnels ? !node->public_key().empty() && !node->is_silent() : node->is_newer_than_0_1();
  });
}

api::Encryption encryption_of(const ClusterView& view) {
  const api::Encryption wanted = view.settings.network.encryption;
  return wanted == api::Encryption::kNone || is_encryption_ready(view.cluster) ? wanted : api::Encryption::kPending;
}

}  // namespace podkeeper::coordinator
