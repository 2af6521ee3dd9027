#pragma once

#include "base/os/files.h"
#include "base/os/message_socket.h"
#include "base/time.h"

namespace podkeeper::runtime {

// Keeps a pod's processes frozen until it is destroyed, this process dies, or the time is up.
class PodFreeze {
 public:
  // Blocks until every process has stopped. Fails with kInterrupted if a container is starting or stopping.
  static Result<PodFreeze> begin(const Path& shim_socket, const std::vector<std::string>& cgroups, Instant until);

  // False once the shim has thawed the pod.
  bool holds();

 private:
  explicit PodFreeze(UniqueFd socket) : shim_{std::move(socket)} {}

  MessageSocket shim_;
};

}  // namespace podkeeper::runtime
