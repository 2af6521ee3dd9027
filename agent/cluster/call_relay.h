#pragma once

#include <list>

#include "agent/settings/node_facts.h"
#include "api/http/http_client.h"
#include "api/node/node_protocol.h"

namespace podkeeper::agent {

inline constexpr const char* kCallVariable = "PODKEEPER_CALL";

// Calls the coordinator back for logs, exec, attach, port-forward and top, and connects it to a helper process that
// does the work, so that no reader of logs can hold up the agent.
class CallRelay {
 public:
  CallRelay(EventLoop& loop, const NodeFacts& facts) : loop_{loop}, facts_{facts} {}

  void answer(const api::Call& call, const api::Endpoint& endpoint);

 private:
  struct Line {
    std::optional<api::HttpClient> client;
    std::optional<api::Splice> splice;
  };

  Result<UniqueFd> start_helper(const api::Call& call);

  EventLoop& loop_;
  const NodeFacts& facts_;
  std::list<Line> lines_;
};

}  // namespace podkeeper::agent
