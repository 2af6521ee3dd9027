#include "runtime/dns/name_server.h"

#include <fcntl.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <mutex>
#include <thread>

#include "base/text.h"
#include "runtime/protocol/network_slot.h"

namespace podkeeper::runtime {
namespace {

constexpr int kMostThreads = 256;
constexpr std::size_t kLargestMessage = 65535;
constexpr std::chrono::seconds kUpstreamTimeout = 2s;
constexpr std::chrono::seconds kClientTimeout = 5s;

void limit_waits(int socket, std::chrono::seconds timeout) {
  const timeval limit{timeout.count(), 0};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) ::setsockopt(socket, SOL_SOCKET, option, &limit, sizeof limit);
}

// Over TCP, each message follows its length.
bool send_message(int socket, bool is_stream, std::string message) {
  if (is_stream) message.insert(0, {static_cast<char>(message.size() >> 8U), static_cast<char>(message.size())});
  return ::send(socket, message.data(), message.size(), MSG_NOSIGNAL) == std::ssize(message);
}

// Empty if none comes.
std::string receive_message(int socket, bool is_stream) {
  std::uint16_t length = htons(kLargestMessage);
  if (is_stream && ::recv(socket, &length, sizeof length, MSG_WAITALL) != sizeof length) return "";
  std::string message(ntohs(length), '\0');
  const ssize_t size = ::recv(socket, message.data(), message.size(), MSG_WAITALL);
  return size < 0 || (is_stream && size != std::ssize(message)) ? "" : message.substr(0, size);
}

std::string ask_server(const std::string& server, bool is_stream, const std::string& query) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = is_stream ? SOCK_STREAM : SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(server.c_str(), "53", &hints, &found) != 0) return "";
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> place{found, ::freeaddrinfo};
  const UniqueFd socket{::socket(place->ai_family, place->ai_socktype | SOCK_CLOEXEC, 0)};
  limit_waits(socket.get(), kUpstreamTimeout);
  if (::connect(socket.get(), place->ai_addr, place->ai_addrlen) != 0 || !send_message(socket.get(), is_stream, query))
    return "";
  std::string reply = receive_message(socket.get(), is_stream);
  // Both begin with the query's id.
  return reply.starts_with(query.substr(0, 2)) ? reply : "";
}

// By the response code, in the fourth byte: SERVFAIL, NOTIMP or REFUSED, after which the C library asks the next
// server.
bool is_refusal(const std::string& reply) {
  const unsigned code = reply.size() > 3 ? static_cast<unsigned char>(reply[3]) & 0xfU : 2;
  return code == 2 || code == 4 || code == 5;
}

// The host's servers as they are now, in turn. With none named, the C library asks the host itself.
Zone::Upstream upstream_of(Ipv4 own, bool is_stream) {
  return [own, is_stream](const std::string& query) {
    const std::string settings = read_file("/etc/resolv.conf").value_or("");
    std::vector<std::string> servers;
    for (const std::string_view line : split(settings, '\n')) {
      if (const auto parts = words(line); parts.size() > 1 && parts[0] == "nameserver") servers.emplace_back(parts[1]);
    }
    if (servers.empty()) servers.push_back(kLoopback.text());
    std::erase(servers, own.text());
    std::string refusal;
    for (const std::string& server : servers) {
      std::string reply = ask_server(server, is_stream, query);
      if (!is_refusal(reply)) return reply;
      if (!reply.empty()) refusal = std::move(reply);
    }
    return refusal;
  };
}

Result<UniqueFd> bind_socket(Ipv4 address, int type) {
  const sockaddr_in place{.sin_family = AF_INET, .sin_port = htons(kNameServerPort), .sin_addr = {htonl(address.bits)}};
  const int yes = 1;
  UniqueFd socket{::socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) != 0 ||
      (type == SOCK_STREAM && ::listen(socket.get(), SOMAXCONN) != 0)) {
    return os_error("serve names on", address.text() + ":" + std::to_string(kNameServerPort));
  }
  return socket;
}

}  // namespace

struct NameServer::Shared {
  std::shared_ptr<const Zone> zone() {
    const std::scoped_lock lock{mutex};
    return latest;
  }

  std::mutex mutex;
  std::shared_ptr<const Zone> latest;
  std::atomic<int> threads = 0;
};

NameServer::NameServer(EventLoop& loop) : loop_{loop}, shared_{std::make_shared<Shared>()} {}

void NameServer::set_zone(Zone zone) {
  const std::scoped_lock lock{shared_->mutex};
  shared_->latest = std::make_shared<const Zone>(std::move(zone));
}

Result<void> NameServer::listen(Ipv4 address) {
  if (address == address_) return {};
  auto datagrams = bind_socket(address, SOCK_DGRAM);
  auto streams = datagrams ? bind_socket(address, SOCK_STREAM) : datagrams.error();
  if (!streams) return streams.error();
  address_ = address;
  datagram_watch_.emplace(loop_, datagrams->get(), POLLIN, [this] { answer_datagram(); });
  datagrams_ = std::make_shared<UniqueFd>(std::move(*datagrams));
  acceptor_.emplace(loop_, std::move(*streams), [this](UniqueFd connection) { answer_stream(std::move(connection)); });
  return {};
}

bool NameServer::start_thread(Callback work) {
  if (shared_->threads >= kMostThreads) return false;
  ++shared_->threads;
  try {
    std::thread{[shared = shared_, work = std::move(work)] {
      work();
      --shared->threads;
    }}.detach();
    return true;
  } catch (const std::system_error&) {
    --shared_->threads;
    return false;
  }
}

void NameServer::answer_datagram() {
  std::array<char, 4096> buffer;
  sockaddr_in client{};
  socklen_t length = sizeof client;
  const ssize_t size =
      ::recvfrom(datagrams_->get(), buffer.data(), buffer.size(), 0, reinterpret_cast<sockaddr*>(&client), &length);
  if (size <= 0) return;
  const auto answer = [socket = datagrams_, client, zone = shared_->zone(),
                       query = std::string(buffer.data(), size)](const Zone::Upstream& upstream) {
    const auto reply = zone->answer(query, false, upstream);
    if (reply && !reply->empty())
      ::sendto(socket->get(), reply->data(), reply->size(), 0, reinterpret_cast<const sockaddr*>(&client),
               sizeof client);
    return reply.has_value();
  };
  if (answer(nullptr) || start_thread([answer, own = address_] { answer(upstream_of(own, false)); })) return;
  answer([](const std::string& /*query*/) { return ""; });
}

void NameServer::answer_stream(UniqueFd connection) {
  ::fcntl(connection.get(), F_SETFL, 0);
  limit_waits(connection.get(), kClientTimeout);
  start_thread([shared = shared_, own = address_, socket = std::make_shared<UniqueFd>(std::move(connection))] {
    while (true) {
      const std::string query = receive_message(socket->get(), true);
      const std::string reply = shared->zone()->answer(query, true, upstream_of(own, true)).value();
      if (reply.empty() || !send_message(socket->get(), true, reply)) return;
    }
  });
}

}  // namespace podkeeper::runtime
