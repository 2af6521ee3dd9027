#pragma once

#include "agent/control.h"
#include "agent/state_dir.h"
#include "base/message_socket.h"

namespace podkeeper::cli {

inline constexpr Duration kAgentPatience = 15s;

// One request to the running agent, and its replies. Fails with ECONNREFUSED if there is no agent.
class AgentClient {
 public:
  static Result<AgentClient> send(const agent::StateDir& state, agent::Verb verb);
  // For a request with one prompt reply.
  static Result<agent::Reply> ask(const agent::StateDir& state, agent::Verb verb);

  Result<agent::Reply> receive(std::optional<Duration> patience = std::nullopt);
  int fd() const { return socket_.fd(); }

 private:
  explicit AgentClient(UniqueFd socket) : socket_{std::move(socket)} {}
  MessageSocket socket_;
};

}  // namespace podkeeper::cli
