#pragma once

#include "base/os/files.h"
#include "runtime/protocol/sandbox_spec.h"

namespace podkeeper::runtime {

// The PID namespace that a pod's images share. Its first process only reaps orphans, as Kubernetes' `pause` does, so
// that any container can restart without the others. It ends with the shim, and takes the containers with it.
class PidNamespace {
 public:
  // Makes the container's configuration name the namespace, which is made if there is none.
  Result<void> join(ImageSpec& image);

 private:
  bool is_alive() const;
  Result<void> start_pause();

  pid_t pause_ = 0;
  UniqueFd lifeline_;  // The first process exits when this is closed.
};

}  // namespace podkeeper::runtime
