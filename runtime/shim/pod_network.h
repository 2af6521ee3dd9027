#pragma once

#include "base/message_socket.h"
#include "base/result.h"
#include "runtime/shim_protocol.h"

namespace podkeeper::runtime {

// The shim itself moves into the pod's network and takes its host name, and every process inherits them. They end with
// the last of those, so no crash leaves anything behind.
class PodNetwork {
 public:
  Result<void> enter(const PodAddress& wanted);
  // Its device is made meanwhile, by another process. Blocks, but only before the pod's first process.
  Result<void> await_connection();

 private:
  std::optional<MessageSocket> keeper_;  // Until it has answered.
  bool is_connected_ = false;
};

}  // namespace podkeeper::runtime
