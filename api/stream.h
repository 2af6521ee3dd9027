#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/event_loop.h"
#include "base/result.h"

namespace podkeeper::api {

struct Address {
  std::string host;
  int port = 0;
  bool tls = false;        // The peer's certificate is not checked, as it is not by the kubelet's hooks and probes.
  std::string other_host;  // An IP address to try if `host`, which must be one too, refuses.

  // "host:port", with brackets round an IPv6 address.
  std::string authority() const;
  bool is_loopback() const { return host.starts_with("127.") || host == "::1" || host == "localhost"; }
};

// A TCP connection, with or without TLS, on the loop. Destruction closes it and silences its callbacks.
class Stream {
 public:
  using Done = std::function<void(const Result<void>&)>;

  explicit Stream(EventLoop& loop);
  Stream(const Stream&) = delete;
  ~Stream();

  // Fails with EPROTO if the peer does not speak TLS.
  void connect(const Address& address, const Done& done);
  void write(std::string data, const Done& done);
  // Gives an empty piece at the end of the stream.
  void read(std::function<void(const Result<std::string_view>&)> done);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace podkeeper::api
