#include "runtime/network/health_server.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

#include <fmt/core.h>

namespace podkeeper::runtime {
namespace {

// Anybody may connect, and must not use up the descriptors that the pods' starts and the names need.
constexpr std::size_t kMostHealthClients = 64;
constexpr std::size_t kLargestHealthRequest = 8192;
constexpr Duration kHealthClientTimeout = 5s;

UniqueFd listen_everywhere(int port) {
  const sockaddr_in place{.sin_family = AF_INET, .sin_port = htons(port)};
  const int yes = 1;
  UniqueFd socket{::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0)
    socket.reset();
  return socket;
}

}  // namespace

std::vector<std::string> HealthServer::serve(const std::vector<HealthCheck>& checks, bool in_order) {
  is_in_order_ = in_order;
  checks_.clear();
  for (const HealthCheck& check : checks) checks_[check.port] = check;
  std::erase_if(acceptors_, [this](const auto& entry) { return !checks_.contains(entry.first); });
  std::vector<std::string> taken;
  for (const HealthCheck& check : checks) {
    if (acceptors_.contains(check.port)) continue;
    if (UniqueFd listener = listen_everywhere(check.port)) {
      acceptors_.try_emplace(check.port, loop_, std::move(listener),
                             [this, port = check.port](UniqueFd socket) { accept(std::move(socket), port); });
    } else {
      taken.push_back(fmt::format("{}/TCP", check.port));
    }
  }
  return taken;
}

void HealthServer::accept(UniqueFd socket, int port) {
  if (clients_.size() >= kMostHealthClients) clients_.pop_front();
  const auto client = clients_.emplace(clients_.end());
  client->socket = std::move(socket);
  client->watch.emplace(loop_, client->socket.get(), POLLIN, [this, client, port] {
    if (answer(*client, port)) clients_.erase(client);
  });
  client->timeout.emplace(loop_, [this, client] { clients_.erase(client); })
      .set(monotonic_now() + kHealthClientTimeout);
}

bool HealthServer::answer(Client& client, int port) const {
  std::array<char, kLargestHealthRequest> buffer;
  const ssize_t size = ::recv(client.socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size <= 0 || !checks_.contains(port)) return size >= 0 || errno != EAGAIN;
  const std::string& request = client.request.append(buffer.data(), size);
  // A socket that is closed with something unread resets its connection, and the answer may be lost.
  if (request.find("\r\n\r\n") == std::string::npos && request.find("\n\n") == std::string::npos)
    return request.size() > kLargestHealthRequest;

  const HealthCheck& check = checks_.at(port);
  // As with kube-proxy, /livez does not mind that the node is leaving.
  const bool passes = is_in_order_ && (check.passes || request.starts_with("GET /livez "));
  const std::string reply = fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: application/json\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}",
      passes ? "200 OK" : "503 Service Unavailable", check.body.size(), request.starts_with("HEAD ") ? "" : check.body);
  ::send(client.socket.get(), reply.data(), reply.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  return true;
}

}  // namespace podkeeper::runtime
