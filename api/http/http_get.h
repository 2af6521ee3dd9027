#pragma once

#include <string>
#include <utility>
#include <vector>

#include "api/net/stream.h"

namespace podkeeper::api {

struct HttpRequest {
  Address address;
  std::string target = "/";
  std::vector<std::pair<std::string, std::string>> headers;
};

struct HttpResponse {
  int status = 0;
  std::string body;  // Its first 10 KiB.
  bool unfollowed_redirect = false;
};

// One GET as the kubelet makes it: on a new connection, following redirects that stay on the same host.
// Destruction abandons it; that is also how to time it out.
class HttpGet {
 public:
  using Done = std::function<void(const Result<HttpResponse>&)>;

  HttpGet(EventLoop& loop, HttpRequest request, Done done);
  ~HttpGet();

 private:
  struct Exchange;

  void start();
  void read();
  void finish();
  void complete(const Result<HttpResponse>& result);

  EventLoop& loop_;
  HttpRequest request_;
  Done done_;
  int redirects_ = 0;
  std::unique_ptr<Exchange> exchange_;
};

}  // namespace podkeeper::api
