#include "runtime/network/listeners.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
// After netinet/in.h, whose definitions they would otherwise repeat.
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>

#include "runtime/network/netlink.h"

namespace podkeeper::runtime {
namespace {

bool is_reached_from_outside(const inet_diag_msg& socket, const Attributes& attributes) {
  if (socket.idiag_family == AF_INET) return !Ipv4{ntohl(socket.id.idiag_src[0])}.is_loopback();
  in6_addr address{};
  std::memcpy(&address, socket.id.idiag_src, sizeof address);
  if (IN6_IS_ADDR_V4MAPPED(&address)) return !Ipv4{ntohl(socket.id.idiag_src[3])}.is_loopback();
  return IN6_IS_ADDR_UNSPECIFIED(&address) && attributes[INET_DIAG_SKV6ONLY].as<std::uint8_t>() == 0;
}

}  // namespace

bool has_listener(int protocol, int port) {
  const auto netlink = Netlink::open(NETLINK_SOCK_DIAG);
  if (!netlink) return true;
  bool is_found = false;
  const auto take = [&](const nlmsghdr& reply) {
    const auto& socket = *static_cast<const inet_diag_msg*>(mnl_nlmsg_get_payload(&reply));
    if (ntohs(socket.id.idiag_sport) == port && is_reached_from_outside(socket, {reply, sizeof socket}))
      is_found = true;
  };
  for (const std::uint8_t family : {AF_INET, AF_INET6}) {
    // A UDP socket that is not connected has the state TCP_CLOSE.
    const inet_diag_req_v2 wanted{.sdiag_family = family,
                                  .sdiag_protocol = static_cast<std::uint8_t>(protocol),
                                  .idiag_states = 1U << (protocol == IPPROTO_UDP ? TCP_CLOSE : TCP_LISTEN)};
    NetlinkMessage request{SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, wanted};
    // ENOENT means that the kernel lacks the protocol.
    if (const auto listed = netlink->ask(request, "list the sockets", take);
        !listed && !listed.error().is_errno(ENOENT))
      return true;
  }
  return is_found;
}

}  // namespace podkeeper::runtime
