#pragma once

#include "api/net/connection.h"
#include "api/net/dialer.h"

namespace podkeeper::api {

// One call of grpc.health.v1.Health/Check as the kubelet makes it: on a new connection, without TLS. It succeeds if the
// answer is SERVING. Destruction abandons it; that is also how to time it out.
class GrpcHealthCheck {
 public:
  using Done = std::function<void(const Result<void>&)>;

  // An empty `service` asks about the server as a whole.
  GrpcHealthCheck(EventLoop& loop, const Address& address, std::string service, Done done);

 private:
  void receive(std::string_view data);
  Result<bool> take_frames();
  // The callback may destroy this object.
  void complete(const Result<void>& result) { std::exchange(done_, nullptr)(result); }

  std::string service_;
  Done done_;
  std::optional<Dialer> dialer_;
  std::optional<Connection> connection_;
  bool has_settings_ = false;
  std::string unparsed_;
  std::string body_;
};

}  // namespace podkeeper::api
