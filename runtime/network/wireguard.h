// One WireGuard device, of the kernel or of wireguard-go. Keys are raw bytes. Every call blocks.
#pragma once

#include <map>
#include <memory>

#include "base/time.h"
#include "runtime/network/links.h"
#include "runtime/protocol/network_protocol.h"

namespace podkeeper::runtime {

class WireGuard {
 public:
  // A session's keys are renewed by a handshake every two minutes. This keeps one going, and makes a node that has just
  // added a peer speak first: the peer would otherwise send into its old session for 15 s.
  static constexpr std::uint16_t kKeepaliveSeconds = 25;

  struct Traffic {
    std::int64_t sent = 0;
    std::int64_t received = 0;
  };
  struct Session {
    WallTime handshake;              // The last one, or the epoch if there was none.
    std::optional<Traffic> traffic;  // In bytes. Only wireguard-go is asked for it.
  };
  struct State {
    std::string private_key;
    int port = 0;
    std::map<std::string, Session> sessions;  // By the peer's key.
  };

  virtual ~WireGuard() = default;

  virtual const char* kind() const = 0;
  virtual Result<Link> create(const Links& links) const = 0;
  virtual Result<State> read() const = 0;
  virtual Result<void> listen(const std::string& private_key, std::uint16_t port) const = 0;
  // The peer may send from its range, and is sent what is routed there.
  virtual Result<void> set_peer(const std::string& key, const Peer& peer) const = 0;
  virtual Result<void> remove_peer(const std::string& key) const = 0;
};

// Each is null if this host lacks it. Neither makes the device yet.
std::unique_ptr<WireGuard> kernel_wireguard(const std::string& device);
std::unique_ptr<WireGuard> wireguard_go(const std::string& device);

}  // namespace podkeeper::runtime
