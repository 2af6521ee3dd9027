#pragma once

#include <memory>

#include "api/http/stream_protocols.h"
#include "base/loop/event_loop.h"
#include "base/os/unique_fd.h"

namespace podkeeper::api {

// A WebSocket over a Unix socket. It must outlive the running of its loop. It closes on a message of more than 16 MiB.
class WebSocket {
 public:
  struct Handlers {
    Callback on_open;
    std::function<void(std::string_view)> on_message;  // Not for an empty one.
    Callback on_drained;
    // Once. With the body of the answer, if the handshake was refused.
    std::function<void(const std::string&)> on_closed;
  };

  // With a target it is the client, and without one the server. `protocol` may be empty.
  WebSocket(EventLoop& loop, UniqueFd socket, const std::string& target, const std::string& protocol,
            Handlers handlers);
  ~WebSocket();

  // These do nothing after close().
  void send(std::string message);
  void send(ExecChannel channel, std::string_view data) { send(static_cast<char>(channel) + std::string{data}); }
  std::size_t unsent_bytes() const;
  // While it is paused it cannot answer pings, so it sends a pong every 5 s. That keeps kubectl from giving up, and
  // finds out if the peer has gone.
  void pause_reading(bool paused);
  // Closes once all queued messages are written.
  void close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace podkeeper::api
