#pragma once

#include <set>

#include "runtime/protocol/shim_protocol.h"

namespace podkeeper::runtime {

// Watches the TCP connections that a pod's ports had at its construction. It polls, since the kernel has no event for a
// close.
class Drain {
 public:
  static constexpr Duration kPeriod = 5ms;

  explicit Drain(DrainRequest request) : request_{std::move(request)}, open_{list()} {}

  // True once the pod has closed them all, or the time is up.
  bool is_over();

 private:
  std::set<std::string> list() const;

  DrainRequest request_;
  std::set<std::string> open_;
};

}  // namespace podkeeper::runtime
