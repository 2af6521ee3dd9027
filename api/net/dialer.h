#pragma once

#include "api/net/address.h"
#include "base/loop/worker.h"

namespace podkeeper::api {

// Opens one TCP connection without blocking the loop. It looks a name up on a thread, and tries each of its addresses
// in turn, beginning with number `first`. Destruction abandons the attempt, and is allowed in `done`.
class Dialer {
 public:
  using Done = std::function<void(Result<UniqueFd>)>;

  Dialer(EventLoop& loop, Address address, Done done, std::size_t first = 0);

 private:
  void try_next();
  void check();

  EventLoop& loop_;
  Address address_;
  Done done_;
  std::size_t first_;
  std::size_t tried_ = 0;
  Result<UniqueFd> socket_ = Error{};
  std::optional<FdWatch> watch_;
  std::optional<Worker> resolver_;
  std::shared_ptr<Dialer*> alive_ = std::make_shared<Dialer*>(this);
};

}  // namespace podkeeper::api
