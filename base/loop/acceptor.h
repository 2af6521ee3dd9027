#pragma once

#include <poll.h>

#include "base/loop/event_loop.h"
#include "base/os/unix_socket.h"

namespace podkeeper {

// Hands over each connection to a listening socket.
class Acceptor {
 public:
  Acceptor(EventLoop& loop, UniqueFd listener, std::function<void(UniqueFd)> on_connection)
      : listener_{std::move(listener)},
        on_connection_{std::move(on_connection)},
        watch_{loop, listener_.get(), POLLIN, [this] { accept(); }},
        resume_{loop, [this] { watch_.set_events(POLLIN); }} {}

 private:
  void accept() {
    if (UniqueFd socket = accept_connection(listener_.get())) return on_connection_(std::move(socket));
    if (errno == EAGAIN) return;
    // Out of descriptors: the client stays queued, and would keep the loop spinning.
    watch_.set_events(0);
    resume_.set(monotonic_now() + 1s);
  }

  UniqueFd listener_;
  std::function<void(UniqueFd)> on_connection_;
  FdWatch watch_;
  Timer resume_;
};

}  // namespace podkeeper
