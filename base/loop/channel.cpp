#include "base/loop/channel.h"

namespace podkeeper {

Channel::Channel(EventLoop& loop, UniqueFd socket, OnMessage on_message, Callback on_closed)
    : socket_{std::make_shared<MessageSocket>(std::move(socket))},
      watch_{
          loop, socket_->fd(), socket_->events(),
          [this, alive = std::weak_ptr{socket_}, on_message = std::move(on_message), on_closed = std::move(on_closed)] {
            socket_->flush();
            while (const auto message = socket_->receive()) {
              on_message(*message);
              if (alive.expired()) return;
            }
            watch_.set_events(socket_->closed() ? short{0} : socket_->events());
            if (socket_->closed()) on_closed();
          }} {}

void Channel::send(std::string_view message, const std::vector<int>& descriptors) {
  if (socket_->closed()) return;
  socket_->send(message, descriptors);
  watch_.set_events(socket_->events());
}

}  // namespace podkeeper
