#include "runtime/shim/drain.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <functional>

#include "base/os/unique_fd.h"

namespace podkeeper::runtime {
namespace {

// In the shim's own network. Without libmnl, of which there is no static build.
void visit_connections(std::uint8_t family, const std::function<void(const inet_diag_sockid&)>& visit) {
  constexpr unsigned kUnanswered = 1U << TCP_SYN_RECV | 1U << TCP_ESTABLISHED | 1U << TCP_CLOSE_WAIT;
  const struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
            {.sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = kUnanswered}};
  const UniqueFd socket{::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)};
  if (::send(socket.get(), &request, sizeof request, 0) < 0) return;
  alignas(nlmsghdr) std::array<char, 8192> buffer;
  for (ssize_t size = 0; (size = ::recv(socket.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    for (auto* reply = reinterpret_cast<nlmsghdr*>(buffer.data()); NLMSG_OK(reply, size);
         reply = NLMSG_NEXT(reply, size)) {
      if (reply->nlmsg_type != SOCK_DIAG_BY_FAMILY) return;
      visit(static_cast<const inet_diag_msg*>(NLMSG_DATA(reply))->id);
    }
  }
}

}  // namespace

// A connection is identified by its ports and addresses, which stay the same from its first packet on.
std::set<std::string> Drain::list() const {
  std::set<std::string> connections;
  for (const std::uint8_t family : {AF_INET, AF_INET6}) {
    visit_connections(family, [&](const inet_diag_sockid& id) {
      if (std::ranges::count(request_.ports, ntohs(id.idiag_sport)) > 0)
        connections.emplace(reinterpret_cast<const char*>(&id), offsetof(inet_diag_sockid, idiag_if));
    });
  }
  return connections;
}

bool Drain::is_over() {
  std::erase_if(open_, [now = list()](const std::string& connection) { return !now.contains(connection); });
  return open_.empty() || monotonic_now() >= request_.until;
}

}  // namespace podkeeper::runtime
