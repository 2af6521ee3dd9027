#include "coordinator/node_link/calls.h"

#include <fmt/core.h>

#include "api/http/websocket.h"
#include "base/os/host.h"

namespace podkeeper::coordinator {
namespace {

constexpr Duration kCallbackTimeout = 10s;
constexpr std::size_t kMostLines = 256;
constexpr std::string_view kSwitching = "HTTP/1.1 101 ";

// Returns its name.
ApiResult<std::string> choose_container(const StoredObject& pod, const api::Request& request, bool is_exec) {
  std::string name{request.parameter("container")};
  if (name.empty()) name = pod.annotation("kubectl.kubernetes.io/default-container").text();
  if (name.empty()) name = pod.spec()["containers"].items().at(0)["name"].text();
  const bool is_init = static_cast<bool>(pod.spec()["initContainers"].item_with("name", name));
  if (!is_init && !pod.spec()["containers"].item_with("name", name))
    return ApiError{400, "container " + quote(name) + " is not valid for pod " + pod.key.name};
  const JsonView status = manifests::container_status(pod.document, name);
  const JsonView waiting = status["state"]["waiting"];
  const std::string title = fmt::format(R"(container "{}" in pod "{}")", name, pod.key.name);
  const bool has_ended_before = static_cast<bool>(status["lastState"]["terminated"]);
  if (request.flag("previous") && !has_ended_before)
    return ApiError{400, "previous terminated " + title + " not found"};
  if (!status || (waiting && (is_exec || !has_ended_before)))
    return ApiError{400,
                    title + " is waiting to start: " +
                        (status ? printable(waiting[waiting["message"] ? "message" : "reason"].text()) : "Pending")};
  if (is_exec && !status["state"]["running"]) return ApiError{400, title + " is not running"};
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

ApiResult<void> Calls::place(const Target& target, api::Request request, const std::shared_ptr<api::Exchange>& client) {
  const StoredObject* pod = cluster_.find(target.key);
  if (pod == nullptr) return not_found(target.key);
  const bool is_exec = target.subresource == "exec";
  const auto container = choose_container(*pod, request, is_exec);
  if (!container) return container.error();
  // Before the protocol is looked at: kubectl tries a second one after a refusal, and shows only that reason.
  if (!feeds_.is_open(pod->node)) return ApiError{503, "the node " + pod->node + " is not connected"};
  const auto handshake = is_exec ? handshake_for(request) : std::string{};
  if (!handshake) return handshake.error();
  if (lines_.size() >= kMostLines) return ApiError{503, "256 streams of logs and exec are open already"};

  request.query.erase("container");
  request.query.emplace("container", *container);
  const std::string id = random_uuid();
  feeds_.send_call(pod->node, {id, api::uid_on_node(pod->document), request.target()});
  Line& line = lines_[id];
  line.node = pod->node;
  line.client = client;
  line.handshake = *handshake;
  line.timeout.emplace(loop_, [this, id] { give_up(id); }).set(monotonic_now() + kCallbackTimeout);
  return {};
}

void Calls::give_up(const std::string& id) {
  const auto line = lines_.extract(id);
  line.mapped().client->respond(ApiError{503, "the node " + line.mapped().node + " does not answer"}.response());
}

ApiResult<void> Calls::pick_up(const std::string& node, const std::string& id,
                               const std::shared_ptr<api::Exchange>& from_node) {
  const auto found = lines_.find(id);
  if (found == lines_.end() || found->second.node != node || found->second.from_node || found->second.splice)
    return ApiError{404, "there is no such call"};
  Line& line = found->second;
  line.from_node = from_node->take_connection();
  line.from_node->send(std::string{kSwitching} + "Switching Protocols\r\n\r\n" + line.handshake);
  line.handshake.empty() ? relay_logs(id, line) : relay_exec(id, line);
  return {};
}

void Calls::relay_logs(const std::string& id, Line& line) {
  line.timeout.reset();
  const std::string mark = api::Call::end_mark(id);
  const auto on_data = [&line, mark](std::string_view data) {
    line.heard += data;
    const auto last = line.heard.rfind(mark.front());
    const bool may_be_mark = last != std::string::npos && mark.starts_with(std::string_view{line.heard}.substr(last));
    line.client->send(std::string_view{line.heard}.substr(0, may_be_mark ? last : std::string::npos));
    line.heard.erase(0, may_be_mark ? last : std::string::npos);
    line.from_node->pause_reading(line.client->unsent_bytes() > api::kComfortableBacklog);
  };
  const auto on_closed = [this, id, mark](const Error&) {
    const auto ended = lines_.extract(id);
    if (ended.mapped().heard == mark) return ended.mapped().client->end_stream();
    ended.mapped().client->hang_up();
  };
  line.from_node->handle({on_data, on_closed});
  const auto client = line.client;
  client->begin_stream(
      "text/plain", [this, id] { lines_.erase(id); }, [&line] { line.from_node->pause_reading(false); });
}

// A node that gave any other answer could keep the client's connection, and read its later requests.
void Calls::relay_exec(const std::string& id, Line& line) {
  line.from_node->handle({[this, id, &line](std::string_view data) {
                            line.heard += data;
                            if (line.heard.size() < kSwitching.size()) return;
                            auto client = line.heard.starts_with(kSwitching) ? line.client->take_connection() : nullptr;
                            if (!client) return give_up(id);
                            line.timeout.reset();
                            client->send(line.heard);
                            line.splice.emplace(std::move(client), std::move(line.from_node),
                                                [this, id] { lines_.erase(id); });
                          },
                          [this, id](const Error&) { give_up(id); }});
}

}  // namespace podkeeper::coordinator
