#include "coordinator/node_link/calls.h"

#include <fmt/core.h>

#include "api/http/websocket.h"
#include "base/os/host.h"

namespace podkeeper::coordinator {
namespace {

constexpr Duration kCallbackTimeout = 10s;
constexpr std::size_t kMostRelays = 256;
constexpr std::string_view kSwitching = "HTTP/1.1 101 ";

ApiResult<std::string> choose_container(const Pod& pod, const api::Request& request, bool is_exec) {
  std::string name{request.parameter("container")};
  if (name.empty()) name = pod.default_container();
  if (std::ranges::count(pod.containers(), name, &Container::name) == 0)
    return ApiError{400, "container " + quote(name) + " is not valid for pod " + pod.key.name};
  const ContainerStatus status = pod.status_of(name);
  const ConditionView& waiting = status.waiting;
  const std::string title = fmt::format(R"(container "{}" in pod "{}")", name, pod.key.name);
  const bool has_ended_before = static_cast<bool>(status.terminated_before);
  if (request.flag("previous") && !has_ended_before)
    return ApiError{400, "previous terminated " + title + " not found"};
  const std::string_view why =
      !status.source ? "Pending" : (waiting.message.empty() ? waiting.reason : waiting.message);
  if (!status.source || (waiting && (is_exec || !has_ended_before)))
    return ApiError{400, title + " is waiting to start: " + printable(why)};
  if (is_exec && !status.is_running) return ApiError{400, title + " is not running"};
  return name;
}

ApiResult<std::string> handshake_for(const api::Request& request) {
  if (lower_case(request.header("upgrade")) != "websocket" ||
      request.header("sec-websocket-protocol").find(api::kExecProtocol) == std::string_view::npos)
    return ApiError{400, std::string{"exec needs a WebSocket with the protocol "} + api::kExecProtocol +
                             ", as kubectl 1.30 and later use"};
  if (!request.query.contains("command")) return ApiError{400, "exec needs a command"};
  return fmt::format(
      "GET / HTTP/1.1\r\nHost: node\r\nUpgrade: websocket\r\nConnection: upgrade\r\nSec-WebSocket-Version: "
      "13\r\nSec-WebSocket-Key: {}\r\n\r\n",
      printable(request.header("sec-websocket-key")));
}

}  // namespace

ApiResult<void> Calls::start(const RequestInfo& target, api::Request request, const api::ExchangePtr& client) {
  const Pod* pod = cluster_.find<Pod>(target.key);
  if (pod == nullptr) return not_found(target.key);
  const bool is_exec = target.subresource == "exec";
  const auto container = choose_container(*pod, request, is_exec);
  if (!container) return container.error();
  // This precedes the check of the protocol: kubectl tries a second one after a refusal, and shows only that reason.
  if (!streams_.is_open(pod->node)) return ApiError{503, "the node " + pod->node + " is not connected"};
  const auto handshake = is_exec ? handshake_for(request) : std::string{};
  if (!handshake) return handshake.error();
  if (relays_.size() >= kMostRelays) return ApiError{503, "256 streams of logs and exec are open already"};

  request.query.erase("container");
  request.query.emplace("container", *container);
  const std::string id = random_uuid();
  streams_.send_call(pod->node, {id, api::uid_on_node(pod->document), request.target()});
  Relay& relay = relays_[id];
  relay.node = pod->node;
  relay.client = client;
  relay.handshake = *handshake;
  relay.timeout.emplace(loop_, [this, id] { give_up(id); }).set(monotonic_now() + kCallbackTimeout);
  return {};
}

void Calls::give_up(const std::string& id) {
  const auto relay = relays_.extract(id);
  relay.mapped().client->respond(ApiError{503, "the node " + relay.mapped().node + " does not answer"}.response());
}

ApiResult<void> Calls::accept_callback(const std::string& node, const std::string& id,
                                       const api::ExchangePtr& from_node) {
  const auto found = relays_.find(id);
  if (found == relays_.end() || found->second.node != node || found->second.from_node || found->second.splice)
    return ApiError{404, "there is no such call"};
  Relay& relay = found->second;
  relay.from_node = from_node->take_connection();
  relay.from_node->send(std::string{kSwitching} + "Switching Protocols\r\n\r\n" + relay.handshake);
  relay.handshake.empty() ? relay_logs(id, relay) : relay_exec(id, relay);
  return {};
}

void Calls::relay_logs(const std::string& id, Relay& relay) {
  relay.timeout.reset();
  const std::string mark = api::Call::end_mark(id);
  const auto on_data = [&relay, mark](std::string_view data) {
    relay.received += data;
    // What may be the beginning of the mark is held back.
    std::size_t end = relay.received.rfind(mark.front());
    if (end != std::string::npos && !mark.starts_with(relay.received.substr(end))) end = std::string::npos;
    relay.client->send(std::string_view{relay.received}.substr(0, end));
    relay.received.erase(0, end);
    relay.from_node->pause_reading(relay.client->unsent_bytes() > api::kWriteHighWaterMark);
  };
  const auto on_closed = [this, id, mark](const Error&) {
    const auto ended = relays_.extract(id);
    if (ended.mapped().received == mark) return ended.mapped().client->end_stream();
    ended.mapped().client->hang_up();
  };
  relay.from_node->handle({on_data, on_closed});
  const auto client = relay.client;
  client->begin_stream(
      "text/plain", [this, id] { relays_.erase(id); }, [&relay] { relay.from_node->pause_reading(false); });
}

// A node that gave any other answer could keep the client's connection, and read its later requests.
void Calls::relay_exec(const std::string& id, Relay& relay) {
  relay.from_node->handle(
      {[this, id, &relay](std::string_view data) {
         relay.received += data;
         if (relay.received.size() < kSwitching.size()) return;
         auto client = relay.received.starts_with(kSwitching) ? relay.client->take_connection() : nullptr;
         if (!client) return give_up(id);
         relay.timeout.reset();
         client->send(relay.received);
         relay.splice.emplace(std::move(client), std::move(relay.from_node), [this, id] { relays_.erase(id); });
       },
       [this, id](const Error&) { give_up(id); }});
}

}  // namespace podkeeper::coordinator
