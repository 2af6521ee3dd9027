// The parts of the helper that an agent starts for a call from the coordinator. The helper's standard input and output
// are the client's connection. Each part returns when the call is over, or with the reason for which it refuses it.
#pragma once

#include "api/http/websocket.h"
#include "api/net/connection.h"
#include "cli/clients/arguments.h"

namespace podkeeper::cli {

struct AnsweredCall {
  Arguments target;  // The pod's uid, and the container.
  api::Request request;
  std::string protocol;
};

// For exec and attach.
void answer_exec(const AnsweredCall& call);
Result<void> answer_port_forward(const AnsweredCall& call);

// Carries a stream of bytes between the client's WebSocket and a socket or a pipe, and closes when that ends.
class WebSocketBridge {
 public:
  WebSocketBridge(EventLoop& loop, const std::string& protocol, UniqueFd inner, Callback on_closed);

 private:
  void open();

  bool is_base64_;
  bool is_for_logs_;
  api::Connection inner_;
  api::WebSocket client_;
};

}  // namespace podkeeper::cli
