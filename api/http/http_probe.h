#pragma once

#include "api/http/http_client.h"

namespace podkeeper::api {

struct ProbeRequest {
  Address address;
  std::string target;
  std::vector<std::pair<std::string, std::string>> headers;  // No value may hold a line break.
};

// The `httpGet` of a probe or a hook, as the kubelet sends it: on a new connection, with no check of the certificate,
// and following the redirects that stay on the same host. The response has the first 10 KiB of the body.
// Destruction abandons it; that is also how to time it out.
class HttpProbe {
 public:
  HttpProbe(EventLoop& loop, ProbeRequest request, HttpClient::Done done)
      : loop_{loop}, request_{std::move(request)}, done_{std::move(done)} {
    send();
  }

 private:
  void send();
  void receive(const Result<Response>& response);
  bool follow(const std::string& location);

  EventLoop& loop_;
  ProbeRequest request_;
  HttpClient::Done done_;
  int redirects_ = 0;
  std::optional<HttpClient> client_;
};

}  // namespace podkeeper::api
