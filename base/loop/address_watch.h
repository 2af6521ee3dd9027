#pragma once

#include <optional>

#include "base/loop/event_loop.h"
#include "base/os/unique_fd.h"

namespace podkeeper {

// Calls back when one of the host's devices gains or loses an IPv4 address. Our own bridges do not count. Where the
// kernel will not tell, it stays silent, so its owner also has to look from time to time.
class AddressWatch {
 public:
  AddressWatch(EventLoop& loop, Callback on_change);

 private:
  bool take_news() const;

  UniqueFd socket_;
  std::optional<FdWatch> watch_;
};

}  // namespace podkeeper
