#include "agent/cluster/call_relay.h"

#include <sys/socket.h>

#include "api/http/stream_protocols.h"
#include "base/json_fields.h"
#include "base/os/log.h"
#include "runtime/process/child_process.h"

namespace podkeeper::agent {

Result<UniqueFd> CallRelay::start_helper(const api::Call& call) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return os_error("make", "a socket pair");
  UniqueFd ours{ends[0]};
  const UniqueFd theirs{ends[1]};
  const runtime::SpawnOptions options{.argv = {facts_.own_program, "answer-call", "--state-dir", facts_.state.root},
                                      .environment = {kCallVariable + ("=" + to_text(to_json(call)))},
                                      .descriptors = {theirs.get(), theirs.get(), -1}};
  if (const auto started = runtime::start_child(loop_, options, [] {}); !started) return started.error();
  return ours;
}

void CallRelay::answer(const api::Call& call, const api::Endpoint& endpoint) {
  const auto line = lines_.emplace(lines_.end());
  const auto hang_up = [this, line] { lines_.erase(line); };
  const auto on_answer = [this, line, call, hang_up](const Result<api::Response>& response) {
    if (!response || response->status != 101) return hang_up();
    auto helper = start_helper(call);
    if (!helper) {
      log::warn(helper.error().message);
      return hang_up();
    }
    line->splice.emplace(line->client->take_connection(), std::make_unique<api::Connection>(loop_, std::move(*helper)),
                         hang_up);
  };
  api::Request asked;
  asked.set_target(call.target);
  const std::string mark{asked.query.contains(api::kProtocolParameter) ? api::kKnowsProtocolsMark : ""};
  line->client.emplace(loop_, endpoint)
      .send({.path = api::node_route(facts_.name, "calls/" + call.id + mark)}, 10s, on_answer);
}

}  // namespace podkeeper::agent
