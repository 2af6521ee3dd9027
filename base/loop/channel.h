#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/loop/event_loop.h"
#include "base/os/message_socket.h"

namespace podkeeper {

// A MessageSocket on the loop. It may be destroyed from either callback.
class Channel {
 public:
  using OnMessage = std::function<void(const std::string&)>;

  Channel(EventLoop& loop, UniqueFd socket, OnMessage on_message, Callback on_closed);

  void send(std::string_view message, const std::vector<int>& descriptors = {});
  std::vector<UniqueFd> take_descriptors() { return socket_->take_descriptors(); }
  std::size_t unsent_bytes() const { return socket_->unsent_bytes(); }

 private:
  std::shared_ptr<MessageSocket> socket_;
  FdWatch watch_;
};

}  // namespace podkeeper
