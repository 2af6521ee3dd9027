#pragma once

#include <functional>
#include <memory>
#include <string>

#include "api/stream.h"
#include "base/acceptor.h"

namespace podkeeper::api {

struct Page {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
};

Result<UniqueFd> listen_tcp(const Address& address);

// Answers one GET on each connection. It keeps 16 at most, dropping the oldest, and each for 10 s at most.
class HttpServer {
 public:
  // May be called later, even after the client or the server has gone.
  using Respond = std::function<void(const Page&)>;
  using Handler = std::function<void(std::string_view path, const Respond&)>;

  HttpServer(EventLoop& loop, UniqueFd listener, Handler handler);
  HttpServer(const HttpServer&) = delete;
  ~HttpServer();

 private:
  class Connection;

  void accept(UniqueFd socket);

  EventLoop& loop_;
  Handler handler_;
  std::vector<std::shared_ptr<Connection>> connections_;
  Acceptor acceptor_;
};

}  // namespace podkeeper::api
