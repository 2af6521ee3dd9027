#pragma once

#include "agent/control/control.h"
#include "agent/settings/state_dir.h"
#include "base/os/message_socket.h"

namespace podkeeper::cli {

using agent::NodeStatus;
using agent::PodListing;
using agent::StateDir;
using agent::Verb;
using manifests::ObjectKey;

inline constexpr Duration kAgentTimeout = 15s;
inline constexpr const char* kDefaultStateDir = "/var/lib/podkeeper";

// The error for a missing daemon. It suggests the unit only if that uses this state directory.
Error not_running(const std::string& daemon, const std::string& unit, const StateDir& state);

// One request to the running agent, and its replies. Fails with kNotRunning if there is no agent.
class AgentClient {
 public:
  static Result<AgentClient> send(const StateDir& state, Verb verb, const std::vector<ObjectKey>& remove_now = {});
  // For a request with one prompt reply.
  static Result<agent::Reply> ask(const StateDir& state, Verb verb, Duration timeout = kAgentTimeout);

  Result<agent::Reply> receive(std::optional<Duration> timeout = std::nullopt);
  int fd() const { return socket_.fd(); }

 private:
  explicit AgentClient(UniqueFd socket) : socket_{std::move(socket)} {}
  MessageSocket socket_;
};

}  // namespace podkeeper::cli
