#include <poll.h>

#include "base/os/host.h"
#include "cli/clients/exec_streams.h"
#include "cli/clients/pod_query.h"
#include "cli/clients/spdy_forwarder.h"
#include "cli/daemons/answer_call.h"

namespace podkeeper::cli {
namespace {

// Port-forward as the Python client speaks it. There is one connection for each port, and no half-close. Port number i
// has channel 2i for data, and 2i+1 for errors.
class ChannelForwarder {
 public:
  ChannelForwarder(EventLoop& loop, const std::string& protocol, std::vector<int> ports)
      : loop_{loop},
        ports_{std::move(ports)},
        client_{loop,
                UniqueFd{STDIN_FILENO},
                "",
                protocol,
                {[this] { open(); }, [this](std::string_view message) { receive(message); },
                 [this] { tunnels_.resume(); }, [this](const std::string&) { lose_client(); }}} {}

  void wind_down() {
    if (!std::exchange(is_winding_down_, true)) deadline_.set(monotonic_now() + kForwardWindDown);
  }

 private:
  bool send(Tunnels::Id channel, std::string_view data) {
    client_.send(static_cast<char>(channel) + std::string{data});
    return client_.unsent_bytes() <= api::kWriteHighWaterMark;
  }

  void open() {
    for (Tunnels::Id channel = 0; channel < 2 * ports_.size(); ++channel) {
      const unsigned port = ports_[channel / 2];
      send(channel, std::string{static_cast<char>(port), static_cast<char>(port >> 8U)});
      if (channel % 2 == 0) tunnels_.dial(channel, static_cast<int>(port));
    }
  }

  void receive(std::string_view message) {
    tunnels_.write(static_cast<unsigned char>(message.front()), message.substr(1));
    client_.pause_reading(tunnels_.is_full());
  }

  void lose_client() {
    has_client_ = false;
    tunnels_.finish_all();
    wind_down();
    update();
  }

  void update() {
    client_.pause_reading(tunnels_.is_full());
    if (tunnels_.size() == 0) has_client_ ? client_.close() : loop_.stop();
  }

  EventLoop& loop_;
  std::vector<int> ports_;
  api::WebSocket client_;
  Tunnels tunnels_{loop_,
                   {[this](Tunnels::Id id, std::string_view data) { return send(id, data); },
                    [this](Tunnels::Id id) { tunnels_.finish(id); },
                    [this](Tunnels::Id id, const std::string& message) {
                      if (!message.empty()) send(id + 1, message);
                    },
                    [this] { update(); }}};
  Timer deadline_{loop_, [this] { loop_.stop(); }};
  bool has_client_ = true;
  bool is_winding_down_ = false;
};

void run_until_over(EventLoop& loop, const UniqueFd& lifeline, auto& forwarder) {
  std::optional<FdWatch> pod_end;
  pod_end.emplace(loop, lifeline.get(), POLLIN, [&] {
    pod_end.reset();
    forwarder.wind_down();
  });
  loop.run();
}

}  // namespace

Result<void> answer_port_forward(const AnsweredCall& call) {
  const auto pods = live_or_recorded_pods(call.target.state);
  const auto pod = pods ? find_pod(pods->pods, call.target) : pods.error();
  const auto lifeline = pod ? enter_network_of(*pod, call.target.state) : pod.error();
  if (!lifeline) return lifeline.error();
  raise_descriptor_limit();
  EventLoop loop;

  if (api::forwards_in_channels(call.protocol)) {
    auto ports = api::forwarded_ports(call.request);
    if (!ports) return ports.error();
    ChannelForwarder forwarder{loop, call.protocol, std::move(*ports)};
    run_until_over(loop, *lifeline, forwarder);
    return {};
  }

  auto ends = make_socket_pair();
  if (!ends) return ends.error();
  const bool is_bare = call.protocol == api::kBareSpdy;
  auto link = std::make_unique<api::Connection>(loop, is_bare ? UniqueFd{STDIN_FILENO} : std::move(ends->front()));
  if (is_bare) {
    link->send(
        "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"
        "X-Stream-Protocol-Version: " +
        call.protocol + "\r\n\r\n");
  }
  SpdyForwarder forwarder{loop, SpdyForwarder::Side::kPod, std::move(link), {[&] { loop.stop(); }}};
  std::optional<WebSocketBridge> bridge;
  if (!is_bare) bridge.emplace(loop, call.protocol, std::move(ends->back()), [&] { forwarder.wind_down(); });
  run_until_over(loop, *lifeline, forwarder);
  return {};
}

}  // namespace podkeeper::cli
