// wireguard-go, through the lines of text that it takes on its socket.
#include <fcntl.h>
#include <poll.h>

#include <array>

#include <boost/algorithm/hex.hpp>
#include <fmt/core.h>

#include "base/os/unix_socket.h"
#include "base/text.h"
#include "runtime/network/wireguard.h"
#include "runtime/process/tool.h"
#include "runtime/protocol/network_slot.h"

namespace podkeeper::runtime {
namespace {

constexpr const char* kGoProgram = "wireguard-go";
constexpr int kGoTimeoutMillis = 4000;

class GoWireGuard final : public WireGuard {
 public:
  explicit GoWireGuard(std::string device) : device_{std::move(device)} {}

  const char* kind() const override { return kGoProgram; }

  // The program leaves a daemon behind, which outlives ours, and exits when its device is removed.
  Result<Link> create(const Links& links) const override {
    // A banner comes before its error.
    const auto last_line = [](std::string_view errors) { return std::string{split(trim(errors), '\n').back()}; };
    auto started = run_tool({.argv = {kGoProgram, device_}, .extract_error = last_line});
    // Only once it answers does it notice that the device is brought up.
    if (started) started = ask("get=1\n");
    return started ? links.find(device_) : started.error();
  }

  Result<State> read() const override {
    const auto reply = ask("get=1\n");
    if (!reply) return reply.error();
    State state;
    Session* session = nullptr;
    for (const std::string_view line : words(*reply)) {
      const std::string_view name = line.substr(0, line.find('='));
      const std::string value{line.substr(line.find('=') + 1)};
      const std::int64_t number = parse_integer(value).value_or(0);
      if (name == "private_key") state.private_key = boost::algorithm::unhex(value);
      if (name == "listen_port") state.port = static_cast<int>(number);
      if (name == "public_key") session = &(state.sessions[boost::algorithm::unhex(value)] = {.traffic = Traffic{}});
      if (session == nullptr) continue;
      if (name == "last_handshake_time_sec") session->handshake += std::chrono::seconds{number};
      if (name == "tx_bytes") session->traffic.value().sent = number;
      if (name == "rx_bytes") session->traffic.value().received = number;
    }
    return state;
  }

  Result<void> listen(const std::string& private_key, std::uint16_t port) const override {
    return set(fmt::format("private_key={}\nlisten_port={}\n", boost::algorithm::hex_lower(private_key), port));
  }

  Result<void> set_peer(const std::string& key, const Peer& peer) const override {
    return set(fmt::format(
        "public_key={}\nendpoint={}:{}\nreplace_allowed_ips=true\nallowed_ip={}\npersistent_keepalive_interval={}\n",
        boost::algorithm::hex_lower(key), peer.address.text(), kTunnelPort, peer.range.text(), kKeepaliveSeconds));
  }

  Result<void> remove_peer(const std::string& key) const override {
    return set(fmt::format("public_key={}\nremove=true\n", boost::algorithm::hex_lower(key)));
  }

 private:
  Result<void> set(const std::string& lines) const {
    const auto reply = ask("set=1\n" + lines);
    return reply ? Result<void>{} : reply.error();
  }

  // An empty line ends a request, and its reply too.
  Result<std::string> ask(const std::string& request) const {
    const auto socket = connect_unix("/run/wireguard/" + device_ + ".sock");
    const auto sent = socket ? write_all(socket->get(), kGoProgram, request + "\n") : socket.error();
    if (!sent) return sent.error();
    std::string reply;
    while (!reply.ends_with("\n\n")) {
      std::array<char, 4096> buffer{};
      pollfd entry{socket->get(), POLLIN, 0};
      const bool is_ready = TEMP_FAILURE_RETRY(::poll(&entry, 1, kGoTimeoutMillis)) == 1;
      const ssize_t size = is_ready ? ::read(socket->get(), buffer.data(), buffer.size()) : 0;
      if (size <= 0) return Error{fmt::format("{} does not answer for {}", kGoProgram, device_)};
      reply.append(buffer.data(), size);
    }
    const std::string_view verdict = words(reply).back();
    const auto code = std::abs(parse_integer(verdict.substr(verdict.find('=') + 1)).value_or(EPROTO));
    if (code == 0) return reply;
    return Error{fmt::format("set {} up on UDP port {}: {}", device_, kTunnelPort, std::strerror(code))};
  }

  std::string device_;
};

}  // namespace

std::unique_ptr<WireGuard> wireguard_go(const std::string& device) {
  if (find_tool(kGoProgram).empty() || !open_file("/dev/net/tun", O_RDWR)) return nullptr;
  return std::make_unique<GoWireGuard>(device);
}

}  // namespace podkeeper::runtime
