// The kernel's WireGuard, through generic netlink.
#include <linux/genetlink.h>
#include <linux/wireguard.h>

#include "runtime/network/wireguard.h"
#include "runtime/protocol/network_slot.h"

namespace podkeeper::runtime {
namespace {

class KernelWireGuard final : public WireGuard {
 public:
  KernelWireGuard(std::string device, Netlink netlink, int family)
      : device_{std::move(device)}, netlink_{std::move(netlink)}, family_{family} {}

  const char* kind() const override { return "WireGuard"; }

  Result<Link> create(const Links& links) const override {
    return links.create(device_, "wireguard", [](NetlinkMessage& /*request*/) {}, nullptr);
  }

  Result<State> read() const override {
    State state;
    NetlinkMessage request = request_for(WG_CMD_GET_DEVICE, NLM_F_DUMP);
    // Many peers take several replies, of which only the first describes the device.
    const auto listed = netlink_.ask(request, "read " + device_, [&](const nlmsghdr& reply) {
      const Attributes device{reply, sizeof(genlmsghdr)};
      state.private_key += device[WGDEVICE_A_PRIVATE_KEY].bytes();
      state.port += device[WGDEVICE_A_LISTEN_PORT].as<std::uint16_t>();
      for (const Attributes& peer : device[WGDEVICE_A_PEERS].items()) {
        state.sessions[std::string{peer[WGPEER_A_PUBLIC_KEY].bytes()}].handshake +=
            std::chrono::seconds{peer[WGPEER_A_LAST_HANDSHAKE_TIME].as<std::int64_t>()};
      }
    });
    return listed ? Result{state} : listed.error();
  }

  Result<void> listen(const std::string& private_key, std::uint16_t port) const override {
    NetlinkMessage request = request_for(WG_CMD_SET_DEVICE, 0);
    request.put_bytes(WGDEVICE_A_PRIVATE_KEY, private_key.data(), private_key.size()).put(WGDEVICE_A_LISTEN_PORT, port);
    return netlink_.ask(request, "have " + device_ + " listen on UDP port " + std::to_string(port));
  }

  Result<void> set_peer(const std::string& key, const Peer& peer) const override {
    const sockaddr_in endpoint{
        .sin_family = AF_INET, .sin_port = htons(kTunnelPort), .sin_addr = {htonl(peer.address.bits)}};
    return change_peer(key, WGPEER_F_REPLACE_ALLOWEDIPS, [&](NetlinkMessage& request) {
      request.put(WGPEER_A_ENDPOINT, endpoint).put(WGPEER_A_PERSISTENT_KEEPALIVE_INTERVAL, kKeepaliveSeconds);
      request.nest(WGPEER_A_ALLOWEDIPS, [&] {
        request.nest(0, [&] {
          request.put(WGALLOWEDIP_A_FAMILY, std::uint16_t{AF_INET}).put(WGALLOWEDIP_A_IPADDR, peer.range.base);
          request.put(WGALLOWEDIP_A_CIDR_MASK, static_cast<std::uint8_t>(peer.range.prefix));
        });
      });
    });
  }

  Result<void> remove_peer(const std::string& key) const override {
    return change_peer(key, WGPEER_F_REMOVE_ME, [](NetlinkMessage& /*request*/) {});
  }

 private:
  NetlinkMessage request_for(std::uint8_t command, unsigned flags) const {
    NetlinkMessage request{family_, flags, genlmsghdr{.cmd = command, .version = WG_GENL_VERSION}};
    request.put(WGDEVICE_A_IFNAME, device_);
    return request;
  }

  Result<void> change_peer(const std::string& key, std::uint32_t flags, const Links::Fill& fill) const {
    NetlinkMessage request = request_for(WG_CMD_SET_DEVICE, 0);
    request.nest(WGDEVICE_A_PEERS, [&] {
      request.nest(
          0, [&] { fill(request.put_bytes(WGPEER_A_PUBLIC_KEY, key.data(), key.size()).put(WGPEER_A_FLAGS, flags)); });
    });
    return netlink_.ask(request, "change a peer of " + device_);
  }

  std::string device_;
  Netlink netlink_;
  int family_;
};

}  // namespace

// Asking for the family loads the module.
std::unique_ptr<WireGuard> kernel_wireguard(const std::string& device) {
  auto netlink = Netlink::open(NETLINK_GENERIC);
  int family = 0;
  NetlinkMessage request{GENL_ID_CTRL, 0, genlmsghdr{.cmd = CTRL_CMD_GETFAMILY, .version = 1}};
  request.put(CTRL_ATTR_FAMILY_NAME, std::string{WG_GENL_NAME});
  const auto take = [&](const nlmsghdr& reply) {
    const Attributes attributes{reply, sizeof(genlmsghdr)};
    family = attributes[CTRL_ATTR_FAMILY_ID].as<std::uint16_t>();
  };
  if (!netlink || !netlink->ask(request, "find WireGuard", take)) return nullptr;
  return std::make_unique<KernelWireGuard>(device, std::move(*netlink), family);
}

}  // namespace podkeeper::runtime
