// A host and a port, and the TCP sockets for them.
#pragma once

#include <optional>
#include <string>

#include "base/os/unique_fd.h"
#include "base/result.h"

namespace podkeeper::api {

struct Address {
  std::string host;
  int port = 0;
  bool tls = false;
  std::string other_host;  // An IP address to try if `host`, which must be one too, refuses.

  // "host:port", with brackets round an IPv6 address.
  std::string authority() const;
  bool is_loopback() const { return host.starts_with("127.") || host == "::1" || host == "localhost"; }
};

std::optional<Address> parse_address(std::string_view text);
Result<UniqueFd> listen_tcp(const Address& address);
int local_port(int socket);
// Blocks to look a name up, but not to connect. Of a name's addresses it takes them in turn, by `attempt`.
Result<UniqueFd> connect_tcp(const Address& address, std::size_t attempt);

}  // namespace podkeeper::api
