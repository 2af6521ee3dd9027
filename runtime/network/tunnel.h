#pragma once

#include "runtime/network/wireguard.h"
#include "runtime/network/wireguard_key.h"
#include "runtime/protocol/network_slot.h"

namespace podkeeper::runtime {

// The largest packet that fits the tunnel, of either kind, and the link that has the node's address.
int pod_mtu(const Links& links, const Topology& topology);
// Fails if other nodes would look for this one at an address that it does not have.
Result<void> check_node_address(const Topology& topology);

// The device that leads to the other nodes' ranges: WireGuard, or else VXLAN. Every call blocks.
class Tunnel {
 public:
  Tunnel(Slot slot, Path key_file) : slot_{slot}, key_file_{std::move(key_file)} {}

  // Changes only what differs from the topology. If that asks for encryption, a failure leaves no VXLAN.
  Result<void> build(const Topology& topology);
  // WireGuard waits 5 s to repeat a handshake, and two nodes that begin one at the same moment lose both. This begins
  // anew with each peer that has had none. With wireguard-go the two may instead end with a session that carries
  // nothing, for 15 s. So it also begins anew with a peer that has been sent to since the last call, and has not
  // answered. False if there is no need to call it again.
  bool repeat_handshakes();
  Result<void> remove_other_kinds(const Topology& topology) const;
  Result<void> remove() const { return remove_all_but(""); }

  const TunnelStatus& status() const { return status_; }
  // Counts the times that a peer was added, after which a handshake is due.
  int additions() const { return additions_; }

 private:
  struct KnownPeer {
    Peer peer;
    Instant since;
    std::optional<WireGuard::Traffic> traffic;  // When its session was last looked at.
  };

  Result<void> remove_all_but(const std::string& device) const;
  Result<void> prepare_wireguard(const Topology& topology);
  Result<void> build_vxlan(const Links& links, const Topology& topology) const;
  Result<void> build_wireguard(const Links& links, const Topology& topology);
  Result<void> set_peers(const std::vector<Peer>& peers, WireGuard::State state);

  Slot slot_;
  Path key_file_;
  std::optional<WireGuardKey> key_;
  std::unique_ptr<WireGuard> wireguard_;
  std::map<std::string, KnownPeer> known_;  // What this process has told the device, by key.
  TunnelStatus status_;
  int additions_ = 0;
};

}  // namespace podkeeper::runtime
