#include "cli/clients/agent_client.h"

#include <poll.h>

#include "base/json_fields.h"
#include "base/os/unix_socket.h"
#include "systemd/manager.h"

namespace podkeeper::cli {

Error not_running(const std::string& daemon, const std::string& unit, const StateDir& state) {
  const bool has_unit = state.root == kDefaultStateDir && systemd::booted_with_systemd();
  const std::string how =
      has_unit ? "`systemctl start " + unit + "`" : "`podkeeper run DIR` or `podkeeper " + daemon + "`";
  return {"no " + daemon + " is running with the state directory " + state.root.native() + "; start one with " + how +
              ", or name another with --state-dir",
          ErrorKind::kNotRunning};
}

Result<AgentClient> AgentClient::send(const StateDir& state, Verb verb, const std::vector<ObjectKey>& remove_now) {
  auto socket = connect_unix(state.socket());
  if (!socket) {
    const int code = socket.error().errno_value();
    if (code == EACCES) return errno_error(socket.error().message + "; run this as root", code);
    if (code != ENOENT && code != ECONNREFUSED) return socket.error();
    return not_running("agent", "podkeeper", state);
  }
  AgentClient client{std::move(*socket)};
  client.socket_.send(to_text(to_json(agent::ControlRequest{verb, remove_now})));
  return client;
}

Result<agent::Reply> AgentClient::ask(const StateDir& state, Verb verb, Duration timeout) {
  auto client = send(state, verb);
  return client ? client->receive(timeout) : client.error();
}

Result<agent::Reply> AgentClient::receive(std::optional<Duration> timeout) {
  while (true) {
    socket_.flush();
    if (const auto message = socket_.receive()) {
      const auto document = parse_json(*message);
      if (!document) return Error{"the agent's reply is not readable: " + document.error().message};
      auto reply = from_json<agent::Reply>(*document);
      if (!reply.error.empty()) return Error{reply.error};
      return reply;
    }
    if (socket_.closed()) return Error{"the agent has exited; see `journalctl -u podkeeper`"};
    pollfd entry{socket_.fd(), socket_.events(), 0};
    if (::poll(&entry, 1, timeout ? static_cast<int>(*timeout / 1ms) : -1) == 0)
      return Error{"the agent does not answer; see `systemctl status podkeeper`", ErrorKind::kTimedOut};
  }
}

}  // namespace podkeeper::cli
