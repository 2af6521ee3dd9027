#include "runtime/network/tunnel.h"

#include <linux/if_link.h>
#include <net/if.h>

#include <tuple>

#include "base/base64.h"

namespace podkeeper::runtime {
namespace {

constexpr int kUsualMtu = 1500;
constexpr int kVxlanOverhead = 50;
constexpr int kWireGuardOverhead = 60;
constexpr std::uint32_t kVxlanId = 1;
// A peer counts as silent once it has had this long for its first handshake, or its last session has expired.
constexpr Duration kHandshakeTimeout = 8s;
constexpr Duration kSessionLifetime = 3min;

int link_mtu(const Links& links, const Topology& topology) {
  const auto outer = links.find_owner(topology.address);
  return outer && !topology.address.is_loopback() ? outer->mtu : kUsualMtu;
}

std::string vxlan_name(const Slot& slot) { return slot.tunnel_prefix() + "vx"; }

// It ends with the number of the node's range. wireguard-go names its socket after the device, and nodes in several
// network namespaces of one machine share the folder for those.
std::string wireguard_name(const Slot& slot, const Topology& topology) {
  const std::int64_t number = (topology.range.base.bits - topology.cluster_range.base.bits) / topology.range.size();
  return (slot.tunnel_prefix() + "wg" + std::to_string(number)).substr(0, IF_NAMESIZE - 1);
}

}  // namespace

int pod_mtu(const Links& links, const Topology& topology) { return link_mtu(links, topology) - kWireGuardOverhead; }

Result<void> check_node_address(const Topology& topology) {
  if (topology.peers.empty()) return {};
  const auto links = Links::open();
  const auto outer = links ? links->find_owner(topology.address) : links.error();
  return outer ? Result<void>{} : Error{outer.error().message + "; give it back, or set nodeIP to one that it has"};
}

Result<void> Tunnel::build(const Topology& topology) {
  status_ = {};
  if (topology.peers.empty()) return remove();
  if (const auto prepared = topology.needs_key ? prepare_wireguard(topology) : Result<void>{}; !prepared)
    status_.key_problem = prepared.error().message;
  // The two kinds cannot hold the port together.
  if (auto removed = remove_other_kinds(topology); !removed) return removed;
  if (topology.is_encrypted && !status_.key_problem.empty()) return Error{status_.outage()};
  if (auto own = check_node_address(topology); !own) return own;
  const auto links = Links::open();
  if (!links) return links.error();
  auto built = topology.is_encrypted ? build_wireguard(*links, topology) : build_vxlan(*links, topology);
  if (built) status_.kind = topology.is_encrypted ? wireguard_->kind() : TunnelStatus::kVxlan;
  return built;
}

Result<void> Tunnel::remove_other_kinds(const Topology& topology) const {
  return remove_all_but(topology.is_encrypted ? wireguard_name(slot_, topology) : vxlan_name(slot_));
}

Result<void> Tunnel::remove_all_but(const std::string& device) const {
  const auto links = Links::open();
  if (!links) return links.error();
  for (const std::string& name : link_names()) {
    if (!name.starts_with(slot_.tunnel_prefix()) || name == device) continue;
    if (auto removed = links->remove(name); !removed) return removed;
  }
  return {};
}

Result<void> Tunnel::prepare_wireguard(const Topology& topology) {
  const std::string name = wireguard_name(slot_, topology);
  wireguard_ = kernel_wireguard(name);
  if (!wireguard_) wireguard_ = wireguard_go(name);
  if (!wireguard_) return Error{"the kernel has no WireGuard; install wireguard-go, which needs /dev/net/tun"};
  if (!key_ || key_->node_name != topology.node_name) {
    auto key = WireGuardKey::load_or_make(key_file_, topology.node_name);
    if (!key) return key.error();
    key_ = std::move(*key);
  }
  status_.public_key = encode_base64(key_->public_half);
  return {};
}

Result<void> Tunnel::build_vxlan(const Links& links, const Topology& topology) const {
  const auto general = [&](NetlinkMessage& request) { request.put(IFLA_ADDRESS, mac_for(topology.address)); };
  const auto special = [&](NetlinkMessage& request) {
    request.put(IFLA_VXLAN_ID, kVxlanId).put(IFLA_VXLAN_LOCAL, topology.address);
    request.put(IFLA_VXLAN_PORT, htons(kTunnelPort)).put(IFLA_VXLAN_LEARNING, std::uint8_t{0});
  };
  const auto device = links.provide(vxlan_name(slot_), "to other nodes, from " + topology.address.text(),
                                    [&] { return links.create(vxlan_name(slot_), "vxlan", general, special); });
  if (!device) return device.error();
  Result<void> done = links.set_mtu(*device, link_mtu(links, topology) - kVxlanOverhead);
  std::vector<Route> routes;
  for (const Peer& peer : topology.peers) {
    // From the peer's address to its MAC address, and from that back to the address.
    if (done) done = links.add_neighbour(*device, peer.address);
    if (done) done = links.add_to_vxlan(*device, peer.address);
    routes.push_back({peer.range, device->index, peer.address, gateway_of(topology.range)});
  }
  return done ? links.set_routes(*device, std::move(routes)) : done;
}

Result<void> Tunnel::build_wireguard(const Links& links, const Topology& topology) {
  const auto device =
      links.provide(wireguard_name(slot_, topology), std::string{"to other nodes, by "} + wireguard_->kind(),
                    [&] { return wireguard_->create(links); });
  const auto state = device ? wireguard_->read() : device.error();
  if (!state) return state.error();
  Result<void> done = links.set_mtu(*device, pod_mtu(links, topology));
  if (const std::string& key = key_.value().private_half;
      done && (state->private_key != key || state->port != kTunnelPort))
    done = wireguard_->listen(key, kTunnelPort);
  if (done) done = set_peers(topology.peers, *state);
  std::vector<Route> routes;
  routes.reserve(known_.size());
  for (const auto& [key, known] : known_)
    routes.push_back({known.peer.range, device->index, {}, gateway_of(topology.range)});
  return done ? links.set_routes(*device, std::move(routes)) : done;
}

Result<void> Tunnel::set_peers(const std::vector<Peer>& peers, WireGuard::State state) {
  std::map<std::string, Peer> wanted;
  for (const Peer& peer : peers) {
    if (std::string key = decode_base64(peer.public_key); key.size() == kWireGuardKeySize)
      wanted.emplace(std::move(key), peer);
    else
      status_.keyless_peers.push_back(peer.address);
  }
  // A peer that has booted is added anew. Its clock may be behind now, and its handshakes would count as replayed.
  for (auto entry = state.sessions.begin(); entry != state.sessions.end();) {
    const std::string& key = entry->first;
    if (wanted.contains(key) && (!known_.contains(key) || known_.at(key).peer == wanted.at(key))) {
      ++entry;
      continue;
    }
    if (auto removed = wireguard_->remove_peer(key); !removed) return removed;
    entry = state.sessions.erase(entry);
  }
  std::erase_if(known_, [&](const auto& entry) { return !state.sessions.contains(entry.first); });
  for (const auto& [key, peer] : wanted) {
    if (!known_.contains(key)) {
      if (auto added = wireguard_->set_peer(key, peer); !added) return added;
      known_[key] = {peer, monotonic_now()};
      ++additions_;
    }
    if (monotonic_now() - known_[key].since > kHandshakeTimeout &&
        wall_now() - state.sessions[key].handshake > kSessionLifetime)
      status_.silent_peers.push_back(peer.address);
  }
  return {};
}

bool Tunnel::repeat_handshakes() {
  const WireGuard::State state = wireguard_ && !known_.empty() ? wireguard_->read().value_or({}) : WireGuard::State{};
  bool must_look_again = false;
  for (const auto& [key, session] : state.sessions) {
    if (!known_.contains(key)) continue;
    const auto& now = session.traffic;
    const auto before = std::exchange(known_.at(key).traffic, now);
    if (now) must_look_again = true;
    const bool is_unanswered = before && now && now->sent > before->sent && now->received == before->received;
    if (session.handshake != WallTime{} && !is_unanswered) continue;
    known_.at(key).traffic.reset();
    // After a failure, the next build adds the peer.
    if (wireguard_->remove_peer(key)) std::ignore = wireguard_->set_peer(key, known_.at(key).peer);
    must_look_again = true;
  }
  return must_look_again;
}

}  // namespace podkeeper::runtime
