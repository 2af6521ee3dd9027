#pragma once

#include "base/files.h"
#include "runtime/shim_protocol.h"

namespace podkeeper::runtime {

// The shim itself moves into the pod's network and takes its host name, and every process inherits them. They end with
// the last of those, so no crash leaves anything behind.
class PodNetwork {
 public:
  // Blocks, but only before the pod's first process.
  Result<void> enter(const PodAddress& wanted);

 private:
  bool is_connected_ = false;
};

}  // namespace podkeeper::runtime
