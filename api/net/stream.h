#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "api/net/address.h"
#include "base/loop/event_loop.h"
#include "base/result.h"

namespace podkeeper::api {

// A TCP connection, with or without TLS, on the loop. Destruction closes it and silences its callbacks.
class Stream {
 public:
  using Done = std::function<void(const Result<void>&)>;

  explicit Stream(EventLoop& loop);
  Stream(const Stream&) = delete;
  ~Stream();

  // Fails with kNotTls if the peer does not speak TLS. As in the kubelet's hooks and probes, no certificate is checked.
  void connect(const Address& address, const Done& done);
  void write(std::string data, const Done& done);
  // Gives an empty piece at the end of the stream.
  void read(std::function<void(const Result<std::string_view>&)> done);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace podkeeper::api
