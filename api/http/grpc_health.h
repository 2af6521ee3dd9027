#pragma once

#include "api/net/stream.h"

namespace podkeeper::api {

// One call of grpc.health.v1.Health/Check as the kubelet makes it: on a new connection, without TLS. It succeeds if the
// answer is SERVING. Destruction abandons it; that is also how to time it out.
class GrpcHealthCheck {
 public:
  // An empty `service` asks about the server as a whole.
  GrpcHealthCheck(EventLoop& loop, const Address& address, std::string service, Stream::Done done);

 private:
  void read();
  Result<bool> take_frames();
  void complete(const Result<void>& result);

  Stream stream_;
  std::string service_;
  Stream::Done done_;
  bool has_greeted_ = false;
  std::string unparsed_;
  std::string body_;
};

}  // namespace podkeeper::api
