#pragma once

#include <optional>

#include "base/loop/event_loop.h"
#include "base/os/unique_fd.h"

namespace podkeeper {

// Calls back when one of the host's devices gains or loses an IPv4 address. Our own bridges do not count. If netlink is
// not available it never calls back, so its owner must also poll.
class AddressWatch {
 public:
  AddressWatch(EventLoop& loop, Callback on_change);

 private:
  bool read_changes() const;

  UniqueFd socket_;
  std::optional<FdWatch> watch_;
};

}  // namespace podkeeper
