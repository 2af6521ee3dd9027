// `exec` as kubectl speaks it: binary WebSocket messages, each for the channel that its first byte names.
#pragma once

#include <memory>

#include "base/loop/event_loop.h"
#include "base/os/unique_fd.h"
#include "base/result.h"

namespace podkeeper::api {

inline constexpr const char* kExecProtocol = "v5.channel.k8s.io";

enum class ExecChannel : std::uint8_t { kInput, kOutput, kErrors, kResult, kResize, kClose = 255 };

// Over a Unix socket. It must outlive the running of its loop.
class WebSocket {
 public:
  struct Handlers {
    Callback on_open;
    std::function<void(ExecChannel, std::string_view)> on_message;
    Callback on_drained;
    // With the body of the answer, if the handshake was refused.
    std::function<void(const std::string&)> on_closed;
  };

  // With a target it is the client, and without one the server.
  WebSocket(EventLoop& loop, UniqueFd socket, const std::string& target, Handlers handlers);
  ~WebSocket();

  void send(ExecChannel channel, std::string_view data);
  void pause_reading(bool paused);
  // Closes once all queued messages are written.
  void close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace podkeeper::api
