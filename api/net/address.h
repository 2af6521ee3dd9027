// A host and a port, and the TCP sockets for them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/os/unique_fd.h"
#include "base/result.h"

namespace podkeeper::api {

struct Address {
  std::string host;
  int port = 0;
  bool tls = false;
  std::vector<std::string> ips;  // If there are any, they are tried in place of `host`.

  // "host:port", with brackets round an IPv6 address.
  std::string authority() const;
  bool is_loopback() const { return host.starts_with("127.") || host == "::1" || host == "localhost"; }
};

std::optional<Address> parse_address(std::string_view text);
Result<UniqueFd> listen_tcp(const Address& address);
int local_port(int socket);
// The IP address at the other end; empty for a Unix socket.
std::string peer_address(int socket);
// Blocks while the name server answers. The IP addresses of the host, in the order in which to try them.
Result<std::vector<std::string>> resolve(const Address& address);
// Begins to connect, and never blocks. `attempt` chooses among the `ips`; without any, the host must be an IP address.
Result<UniqueFd> connect_tcp(const Address& address, std::size_t attempt);

}  // namespace podkeeper::api
