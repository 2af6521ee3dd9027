#include "cli/commands/doctor_network.h"

#include <unistd.h>

#include "api/node/node_protocol.h"
#include "runtime/protocol/network_slot.h"

namespace podkeeper::cli {
namespace {

std::vector<std::string> nodes_that_hold_up_encryption(JsonView nodes) {
  std::vector<std::string> names;
  for (const JsonView node : nodes["items"].items()) {
    if (node["metadata"]["annotations"][api::kPublicKeyAnnotation].text().empty() ||
        node["status"]["conditions"].item_with("type", "Ready")["status"].text() == "Unknown")
      names.push_back(node["metadata"]["name"].string());
  }
  return names;
}

void check_tunnel(const NodeStatus& node, JsonView nodes) {
  const runtime::TunnelStatus& tunnel = node.tunnel;
  if (tunnel.kind.empty()) return;
  // The setting reaches the agent before the tunnel follows it.
  const bool is_clear = tunnel.kind == runtime::TunnelStatus::kVxlan;
  if (is_clear && node.encryption == api::Encryption::kWireGuard)
    return Findings::warn("traffic between nodes is not encrypted yet: this node is switching to WireGuard", "");
  if (is_clear && node.encryption == api::Encryption::kNone)
    return Findings::ok("traffic between nodes is not encrypted, as nodeNetworkEncryption asks");
  if (node.encryption == api::Encryption::kPending) {
    const std::vector<std::string> names = nodes_that_hold_up_encryption(nodes);
    Findings::warn("traffic between nodes is not encrypted until every node can" +
                       (names.empty() ? "" : "; it waits for " + join(names, ", ")),
                   "Upgrade each node and run `podkeeper doctor` on it. Delete those that are off for good.");
    if (!tunnel.key_problem.empty()) Findings::warn("this node cannot encrypt: " + tunnel.key_problem, "");
    return;
  }
  Findings::ok("traffic between nodes is encrypted by " + tunnel.kind);
  for (const Ipv4 peer : tunnel.keyless_peers) {
    Findings::warn("the node at " + peer.text() + " has no WireGuard key, so its pods cannot be reached",
                   "A node makes its key as its network comes up. If this lasts, run `podkeeper doctor` there.");
  }
  for (const Ipv4 peer : tunnel.silent_peers) {
    Findings::warn("the node at " + peer.text() + " does not answer through the tunnel",
                   fmt::format("If it is up, run `podkeeper doctor` there, and open UDP port {} between the two.",
                               runtime::kTunnelPort));
  }
}

}  // namespace

void check_network(Findings& findings, const NodeStatus& node, JsonView nodes) {
  if (node.pod_range.empty() && ::geteuid() != 0)
    return Findings::warn("pods get no addresses, and Services do not work", "Run the agent as root.");
  if (node.pod_range.empty()) return Findings::ok("no pod or Service needs a network, so the host's is untouched");
  if (node.is_network_pending) return Findings::warn("the network is being set up", "");
  node.network_problem.empty() ? Findings::ok("the network is up, with pods in " + node.pod_range)
                               : findings.fail("network: " + node.network_problem, "It is tried again every 10s.");
  check_tunnel(node, nodes);
  for (const runtime::ClosedFirewall& firewall : node.firewalls) findings.fail(firewall.problem(), firewall.remedy());
}

}  // namespace podkeeper::cli
