#pragma once

#include "base/os/message_socket.h"
#include "base/result.h"
#include "runtime/protocol/shim_protocol.h"

namespace podkeeper::runtime {

// The shim itself moves into the pod's network and takes its host name, and every process inherits them. They end with
// the last of those, so no crash leaves anything behind.
class PodNetwork {
 public:
  Result<void> enter(const PodAddress& wanted);
  // Its device is made meanwhile, by another process. False while that has not answered; ask again when fd() is
  // readable, and at the deadline.
  Result<bool> check_connection();
  int fd() const { return daemon_ ? daemon_->fd() : -1; }
  Instant deadline() const { return deadline_; }

 private:
  std::optional<MessageSocket> daemon_;  // Until it has answered.
  Instant deadline_;
  bool is_connected_ = false;
};

}  // namespace podkeeper::runtime
