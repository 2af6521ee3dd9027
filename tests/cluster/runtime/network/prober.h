// Real connections between pods and hosts, hundreds at a time.
#pragma once

#include <netinet/in.h>
#include <poll.h>

#include "base/ipv4.h"
#include "tests/support/network_lab.h"

namespace podkeeper::testing {

class Prober {
 public:
  struct Attempt {
    std::string from;  // A host of the lab, or a pod that has been added as one.
    std::string address;
    int port;
    bool is_allowed;
    int type = SOCK_STREAM;
  };

  // From now on, run_on_host() and on_host() take the pod's name.
  static void add_pod(RealNode& node, const std::string& name, const std::string& ns = "default") {
    const std::string shim{trim(node.output({"exec", "-n", ns, name, "--", "sh", "-c", "echo $PPID"}))};
    shell("ln -sfn /proc/" + shim + "/ns/net /run/netns/" + name);
  }

  void listen(const std::string& host, int port, int type = SOCK_STREAM) {
    run_on_host(host, [&] {
      UniqueFd socket{::socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
      const sockaddr_in place = place_of("0.0.0.0", port);
      if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) != 0)
        must(Result<void>{os_error("listen in", host)});
      if (type == SOCK_STREAM) ::listen(socket.get(), SOMAXCONN);
      (type == SOCK_STREAM ? streams_ : datagrams_).push_back(std::move(socket));
    });
  }

  // What has reached the UDP listeners since the last call.
  std::vector<std::string> take_datagrams() const {
    std::vector<std::string> all;
    std::array<char, 256> buffer{};
    for (const UniqueFd& socket : datagrams_) {
      for (ssize_t size = 0; (size = ::recv(socket.get(), buffer.data(), buffer.size(), 0)) >= 0;)
        all.emplace_back(buffer.data(), size);
    }
    return all;
  }

  // From the first UDP listener.
  void answer(const sockaddr_in& client) const {
    ::sendto(datagrams_.at(0).get(), "!", 1, 0, reinterpret_cast<const sockaddr*>(&client), sizeof client);
  }

  // Makes them all at once, and returns those that do not end as expected. The forbidden ones go first, so when the
  // allowed ones have arrived, they have had their chance too.
  std::vector<std::string> surprises(std::vector<Attempt> attempts) {
    std::ranges::stable_sort(attempts, {}, [](const Attempt& each) { return std::tie(each.is_allowed, each.from); });
    const std::string batch = std::to_string(++batches_) + " ";
    std::vector<UniqueFd> sockets;
    while (sockets.size() < attempts.size()) {
      const std::string& host = attempts[sockets.size()].from;
      run_on_host(host, [&] {
        for (std::size_t index = sockets.size(); index < attempts.size() && attempts[index].from == host; ++index)
          sockets.push_back(begin(attempts[index], batch + std::to_string(index)));
      });
    }
    std::set<std::string> arrived;
    const auto has_arrived = [&](std::size_t index) {
      pollfd state{sockets[index].get(), POLLOUT, 0};
      if (attempts[index].type == SOCK_DGRAM) return arrived.contains(batch + std::to_string(index));
      return ::poll(&state, 1, 0) == 1 && state.revents == POLLOUT;
    };
    std::vector<std::string> found;
    bool is_last_look = false;
    for (const Instant deadline = monotonic_now() + 300ms;; std::this_thread::sleep_for(20ms)) {
      for (std::string& datagram : take_datagrams()) arrived.insert(std::move(datagram));
      found.clear();
      for (std::size_t index = 0; index < attempts.size(); ++index) {
        if (has_arrived(index) != attempts[index].is_allowed) found.push_back(describe(attempts[index]));
      }
      if (std::exchange(is_last_look, found.empty() || monotonic_now() > deadline)) break;
    }
    for (const UniqueFd& listener : streams_) {
      while (UniqueFd{::accept(listener.get(), nullptr, nullptr)}) continue;
    }
    return found;
  }

  // For after a change, which takes a moment to reach every node.
  std::vector<std::string> lasting_surprises(const std::vector<Attempt>& attempts) {
    for (const Instant deadline = monotonic_now() + 30s;;) {
      if (auto found = surprises(attempts); found.empty() || monotonic_now() > deadline) return found;
    }
  }

 private:
  static sockaddr_in place_of(const std::string& address, int port) {
    return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(Ipv4::parse(address).value().bits)}};
  }

  static UniqueFd begin(const Attempt& attempt, const std::string& datagram) {
    UniqueFd socket{::socket(AF_INET, attempt.type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    const sockaddr_in place = place_of(attempt.address, attempt.port);
    const bool is_connected = ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) == 0;
    if (is_connected && attempt.type == SOCK_DGRAM) ::send(socket.get(), datagram.data(), datagram.size(), 0);
    return socket;
  }

  static std::string describe(const Attempt& attempt) {
    return attempt.from + (attempt.is_allowed ? " does not reach " : " reaches ") + attempt.address + ":" +
           std::to_string(attempt.port) + (attempt.type == SOCK_DGRAM ? "/UDP" : "");
  }

  std::vector<UniqueFd> streams_;
  std::vector<UniqueFd> datagrams_;
  int batches_ = 0;
};

}  // namespace podkeeper::testing
