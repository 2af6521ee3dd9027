#include "api/net/address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <memory>

#include "base/text.h"

namespace podkeeper::api {
namespace {

using Addresses = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

Result<Addresses> look_up(const Address& address, int flags) {
  const addrinfo wanted{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &wanted, &found))
    return Error{"look up " + printable(address.authority()) + ": " + ::gai_strerror(code)};
  return Addresses{found, &::freeaddrinfo};
}

// A listener's connections inherit these. A peer that has vanished is noticed within half a minute.
UniqueFd tcp_socket(int family) {
  UniqueFd socket{::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  for (const auto& [level, option, value] :
       {std::array{SOL_SOCKET, SO_REUSEADDR, 1}, std::array{SOL_SOCKET, SO_KEEPALIVE, 1},
        std::array{SOL_TCP, TCP_NODELAY, 1}, std::array{SOL_TCP, TCP_KEEPIDLE, 15},
        std::array{SOL_TCP, TCP_KEEPINTVL, 5}, std::array{SOL_TCP, TCP_KEEPCNT, 3}}) {
    if (socket) ::setsockopt(socket.get(), level, option, &value, sizeof value);
  }
  return socket;
}

}  // namespace

std::string Address::authority() const {
  return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(port);
}

std::optional<Address> parse_address(std::string_view text) {
  const auto colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::int64_t port = parse_integer(text.substr(colon + 1)).value_or(0);
  if (colon == std::string_view::npos || host.empty() || port < 1 || port > UINT16_MAX) return std::nullopt;
  return Address{std::string{host}, static_cast<int>(port)};
}

Result<UniqueFd> listen_tcp(const Address& address) {
  const auto found = look_up(address, AI_PASSIVE);
  if (!found) return found.error();
  const addrinfo& chosen = **found;
  UniqueFd socket = tcp_socket(chosen.ai_family);
  if (!socket || ::bind(socket.get(), chosen.ai_addr, chosen.ai_addrlen) != 0 || ::listen(socket.get(), SOMAXCONN) != 0)
    return os_error("listen on", address.authority());
  return socket;
}

std::string peer_address(int socket) {
  sockaddr_storage storage{};
  auto* const peer = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  if (::getpeername(socket, peer, &size) != 0 || peer->sa_family == AF_UNIX) return "";
  return ::getnameinfo(peer, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) == 0 ? host.data() : "";
}

int local_port(int socket) {
  // The port is at the same place in both families.
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  ::getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

Result<std::vector<std::string>> resolve(const Address& address) {
  const auto found = look_up(address, 0);
  if (!found) return found.error();
  std::vector<std::string> ips;
  for (const addrinfo* entry = found->get(); entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> ip{};
    ::getnameinfo(entry->ai_addr, entry->ai_addrlen, ip.data(), ip.size(), nullptr, 0, NI_NUMERICHOST);
    ips.emplace_back(ip.data());
  }
  return ips;
}

Result<UniqueFd> connect_tcp(const Address& address, std::size_t attempt) {
  const std::string& ip = address.ips.empty() ? address.host : address.ips[attempt % address.ips.size()];
  const auto found = look_up({ip, address.port}, AI_NUMERICHOST);
  if (!found) return found.error();
  const addrinfo& chosen = **found;
  UniqueFd socket = tcp_socket(chosen.ai_family);
  if (!socket || (::connect(socket.get(), chosen.ai_addr, chosen.ai_addrlen) != 0 && errno != EINPROGRESS))
    return os_error("connect to", address.authority());
  return socket;
}

}  // namespace podkeeper::api
