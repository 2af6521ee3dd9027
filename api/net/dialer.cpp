#include "api/net/dialer.h"

#include <poll.h>
#include <sys/socket.h>

#include "manifests/values/names.h"

namespace podkeeper::api {

Dialer::Dialer(EventLoop& loop, Address address, Done done, std::size_t first)
    : loop_{loop}, address_{std::move(address)}, done_{std::move(done)}, first_{first} {
  if (!address_.ips.empty() || manifests::ip_address_problem(address_.host).empty()) {
    try_next();
    return;
  }
  resolver_.emplace(loop).run([name = address_] { return resolve(name); },
                              [this](const Result<std::vector<std::string>>& ips) {
                                if (!ips) return std::exchange(done_, nullptr)(ips.error());
                                address_.ips = *ips;
                                try_next();
                              });
}

void Dialer::try_next() {
  socket_ = connect_tcp(address_, first_ + tried_++);
  // Within a host the outcome is known at once, and needs no watch.
  if (pollfd entry{socket_ ? socket_->get() : -1, POLLOUT, 0}; socket_ && ::poll(&entry, 1, 0) != 1)
    return void(watch_.emplace(loop_, entry.fd, POLLOUT, [this] { check(); }));
  loop_.post([weak = std::weak_ptr{alive_}] {
    if (const auto self = weak.lock()) (*self)->check();
  });
}

void Dialer::check() {
  watch_.reset();
  int code = 0;
  if (socklen_t size = sizeof code; socket_) ::getsockopt(socket_->get(), SOL_SOCKET, SO_ERROR, &code, &size);
  if (code != 0) socket_ = os_error("connect to", address_.authority(), code);
  if (!socket_ && tried_ < address_.ips.size()) return try_next();
  std::exchange(done_, nullptr)(std::move(socket_));
}

}  // namespace podkeeper::api
