#include "runtime/shim/pod_network.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/socket.h>

#include <tuple>

#include "base/os/unix_socket.h"
#include "runtime/protocol/network_protocol.h"
#include "runtime/protocol/wire.h"

namespace podkeeper::runtime {
namespace {

constexpr Duration kAttachTimeout = 10s;

void tune_namespace() {
  for (const auto& [setting, value] : {
           // As container runtimes do: the ports are the pod's own, and any of its users may ping.
           std::pair{"ipv4/ip_unprivileged_port_start", "0"},
           std::pair{"ipv4/ping_group_range", "0 2147483647"},
           // The node would otherwise tell it to reach its neighbours directly, past the rules.
           std::pair{"ipv4/conf/all/accept_redirects", "0"},
           std::pair{"ipv4/conf/default/accept_redirects", "0"},
           std::pair{"ipv6/conf/default/disable_ipv6", "1"},
       })
    std::ignore = write_control_file(Path{"/proc/sys/net"} / setting, value);
}

}  // namespace

Result<void> PodNetwork::enter(const PodAddress& wanted) {
  deadline_ = monotonic_now() + kAttachTimeout;
  if (is_connected_ || daemon_) return {};
  auto connection = connect_unix(wanted.network_socket);
  if (!connection) return connection.error();
  if (::unshare(CLONE_NEWNET | CLONE_NEWUTS) != 0) return os_error("create", "a network namespace");
  if (::sethostname(wanted.host_name.data(), wanted.host_name.size()) != 0)
    return os_error("set the host name", wanted.host_name);
  tune_namespace();
  const auto net_namespace = open_file("/proc/self/ns/net", O_RDONLY);
  if (!net_namespace) return net_namespace.error();
  const UniqueFd netlink{::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE)};
  if (!netlink) return os_error("open", "a netlink socket");

  daemon_.emplace(std::move(*connection))
      .send(to_wire(NetworkRequest{.connect = wanted.address}), {net_namespace->get(), netlink.get()});
  return {};
}

Result<bool> PodNetwork::check_connection() {
  if (!daemon_) return true;
  const auto message = daemon_->receive();
  if (!message && !daemon_->closed()) {
    if (monotonic_now() < deadline_) return false;
    // The request stands for the next start. If each pod asked again, a busy node would never catch up with them.
    return Error{"podkeeper-network has not answered"};
  }
  daemon_.reset();
  NetworkReport report;
  if (!message || !from_wire(*message, report)) return Error{"podkeeper-network has exited"};
  if (!report.problem.empty()) return Error{report.problem};
  is_connected_ = true;
  return true;
}

}  // namespace podkeeper::runtime
