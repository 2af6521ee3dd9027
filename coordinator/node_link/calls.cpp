#include "coordinator/node_link/calls.h"

#include <fmt/core.h>

#include "api/http/frame_cutter.h"
#include "api/http/stream_protocols.h"
#include "api/kube/paths.h"
#include "base/os/host.h"

namespace podkeeper::coordinator {
namespace {

constexpr Duration kCallbackTimeout = 10s;
constexpr std::size_t kMostRelays = 256;
constexpr std::size_t kLongestRefusal = 1024;
constexpr std::string_view kSwitching = "HTTP/1.1 101 ";

ApiResult<std::string> choose_container(const Pod& pod, const api::Request& request, bool must_run) {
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
  if (!status.source || (waiting && (must_run || !has_ended_before)))
    return ApiError{400, title + " is waiting to start: " + printable(why)};
  if (must_run && !status.is_running) return ApiError{400, title + " is not running"};
  return name;
}

// The request as the node is to see it. Its path is made anew, so that the node serves what was authorised.
ApiResult<api::Request> request_for_node(const Pod& pod, const std::string& subresource, const api::Request& request) {
  api::Request passed{.path = api::object_path(pod.key) + "/" + subresource, .query = request.query};
  for (const char* name : {"container", api::kProtocolParameter}) passed.query.erase(name);
  if (subresource == "portforward") {
    const auto is_running = [&](const Container& container) { return pod.status_of(container.name).is_running; };
    if (std::ranges::none_of(pod.containers(), is_running))
      return ApiError{400, "pod " + quote(pod.key.name) + " has no running container"};
    return passed;
  }
  const auto container = choose_container(pod, request, subresource != "log");
  if (!container) return container.error();
  if (subresource == "exec" && !request.query.contains("command")) return ApiError{400, "exec needs a command"};
  passed.query.emplace("container", *container);
  return passed;
}

// What a node of release 0.1 lacks for this request, or nothing.
std::string lacking_on_old_node(const std::string& subresource, const Result<std::string>& protocol) {
  if (subresource == "attach") return "attach";
  if (subresource == "portforward") return "port-forward";
  if (subresource == "log") return "logs over a WebSocket";
  return !protocol || *protocol == api::kChannelsV5 ? "" : std::string{"exec in any protocol but "} + api::kChannelsV5;
}

std::string websocket_handshake(std::string_view key) {
  return fmt::format(
      "GET / HTTP/1.1\r\nHost: node\r\nUpgrade: websocket\r\nConnection: upgrade\r\nSec-WebSocket-Version: "
      "13\r\nSec-WebSocket-Key: {}\r\n\r\n",
      printable(key));
}

}  // namespace

ApiResult<void> Calls::start(const RequestInfo& target, const api::Request& request, const api::ExchangePtr& client) {
  const Pod* pod = cluster_.find<Pod>(target.key);
  if (pod == nullptr) return not_found(target.key);
  auto passed = request_for_node(*pod, target.subresource, request);
  if (!passed) return passed.error();
  if (!streams_.is_open(pod->node)) return ApiError{503, "the node " + pod->node + " is not connected"};
  if (relays_.size() >= kMostRelays)
    return ApiError{503, "256 streams of logs, exec, attach and port-forward are open already"};

  // A protocol that is not served is refused last, when the node has called back. After any refusal kubectl tries SPDY,
  // and shows only the reason for which that fails.
  std::optional<Result<std::string>> protocol;
  if (target.subresource != "log" || lower_case(request.header("upgrade")) == "websocket") {
    protocol = api::choose_stream_protocol(target.subresource, request);
    passed->query.emplace(api::kProtocolParameter, protocol->value_or(""));
  }
  if (target.subresource == "portforward" && *protocol && api::forwards_in_channels(**protocol)) {
    if (const auto ports = api::forwarded_ports(request); !ports) return ApiError{400, ports.error().message};
  }

  const std::string id = random_uuid();
  streams_.send_call(pod->node, {id, api::uid_on_node(pod->document), passed->target()});
  Relay& relay = relays_[id];
  relay.node = pod->node;
  relay.client = client;
  relay.subresource = target.subresource;
  relay.protocol = std::move(protocol);
  relay.websocket_key = request.header("sec-websocket-key");
  relay.timeout.emplace(loop_, [this, id] { give_up(id); }).set(monotonic_now() + kCallbackTimeout);
  return {};
}

Result<void> Calls::fetch(const std::string& node, api::Request asked, Limits limits, Fetched done) {
  const Node* known = cluster_.find_node(node);
  if (known == nullptr || known->is_silent() || !streams_.is_open(node)) return Error{"it is not connected"};
  const std::string id = random_uuid();
  // The parameter makes the node say that it is of a release that has more calls than logs and exec.
  asked.query.emplace(api::kProtocolParameter, "");
  streams_.send_call(node, {.id = id, .target = asked.target()});
  Fetch& fetch = fetches_[id];
  fetch.node = node;
  fetch.most_bytes = limits.bytes;
  fetch.done = std::move(done);
  fetch.timeout.emplace(loop_, [this, id] { end_fetch(id, Error{"it does not answer"}); })
      .set(monotonic_now() + limits.time);
  return {};
}

ApiResult<void> Calls::receive(const std::string& id, bool knows_protocols, const api::ExchangePtr& from_node) {
  if (!knows_protocols) {
    end_fetch(id, Error{"it runs an earlier release of podkeeper; upgrade it"});
    return ApiError{400, "this call needs a later release"};
  }
  Fetch& fetch = fetches_.at(id);
  fetch.from_node = from_node->take_connection();
  if (!fetch.from_node) return {};
  fetch.from_node->send(std::string{kSwitching} + "Switching Protocols\r\n\r\n");
  const auto on_data = [this, id, &fetch](std::string_view data) {
    fetch.received += data;
    if (fetch.received.size() > fetch.most_bytes)
      end_fetch(id, Error{"its answer is larger than " + format_bytes(fetch.most_bytes)});
  };
  fetch.from_node->handle({on_data, [this, id, &fetch](const Error&) { end_fetch(id, std::move(fetch.received)); }});
  return {};
}

void Calls::end_fetch(const std::string& id, Result<std::string> outcome) {
  fetches_.extract(id).mapped().done(std::move(outcome));
}

void Calls::refuse(const std::string& id, const ApiError& error) {
  relays_.extract(id).mapped().client->respond(error.response());
}

void Calls::give_up(const std::string& id) {
  const Relay& relay = relays_.at(id);
  const std::string reason = printable(trim(split(relay.received, '\n').front()));
  refuse(id, {503, "the node " + relay.node + (reason.empty() ? " does not answer" : " refuses: " + reason)});
}

ApiResult<void> Calls::accept_callback(const std::string& node, std::string id, const api::ExchangePtr& from_node) {
  const bool knows_protocols = id.ends_with(api::kKnowsProtocolsMark);
  if (knows_protocols) id.resize(id.size() - api::kKnowsProtocolsMark.size());
  if (const auto fetch = fetches_.find(id);
      fetch != fetches_.end() && fetch->second.node == node && !fetch->second.from_node)
    return receive(id, knows_protocols, from_node);
  const auto found = relays_.find(id);
  if (found == relays_.end() || found->second.node != node || found->second.from_node || found->second.splice)
    return ApiError{404, "there is no such call"};
  Relay& relay = found->second;
  if (const auto& protocol = relay.protocol) {
    const std::string lacking = knows_protocols ? "" : lacking_on_old_node(relay.subresource, *protocol);
    if (!lacking.empty() || !*protocol) {
      const ApiError error{
          400, lacking.empty()
                   ? protocol->error().message
                   : "the node " + node + " runs an earlier release of podkeeper, without " + lacking + "; upgrade it"};
      refuse(id, error);
      return error;
    }
  }
  relay.from_node = from_node->take_connection();
  relay.from_node->send(std::string{kSwitching} + "Switching Protocols\r\n\r\n");
  relay.protocol ? relay_upgraded(id, relay) : relay_logs(id, relay);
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

// The node answers the upgrade itself, or else sends a line that says why not. Only a 101 is passed on: after any other
// answer the node could keep the client's connection, and read its later requests.
void Calls::relay_upgraded(const std::string& id, Relay& relay) {
  const bool is_websocket = **relay.protocol != api::kBareSpdy;
  if (is_websocket) relay.from_node->send(websocket_handshake(relay.websocket_key));
  const auto on_data = [this, id, &relay, is_websocket](std::string_view data) {
    relay.received += data;
    if (!relay.received.starts_with(kSwitching)) {
      if (relay.received.find('\n') != std::string::npos || relay.received.size() > kLongestRefusal) give_up(id);
      return;
    }
    auto client = relay.client->take_connection();
    if (!client) return give_up(id);
    relay.timeout.reset();
    relay.from_node->put_back(std::move(relay.received));
    api::Splice::Cutter cutter;
    if (is_websocket) cutter = std::bind_front(&api::FrameCutter::take, api::FrameCutter{});
    relay.splice.emplace(std::move(client), std::move(relay.from_node), [this, id] { relays_.erase(id); }, cutter);
  };
  relay.from_node->handle({on_data, [this, id](const Error&) { give_up(id); }});
}

}  // namespace podkeeper::coordinator
