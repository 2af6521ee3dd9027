#pragma once

#include <list>

#include "api/http/http.h"
#include "api/net/connection.h"
#include "base/loop/acceptor.h"

namespace podkeeper::api {

// The way to answer one request. It may be kept for later; once the client has gone, it does nothing. If it is dropped,
// the client gets 503, or its stream is broken off.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual void respond(const Response& response) = 0;

  // Or an answer of unknown length. `on_closed` is for when the client goes first.
  virtual void begin_stream(std::string_view content_type, Callback on_closed, Callback on_drained) = 0;
  virtual void send(std::string_view piece) = 0;
  virtual std::size_t unsent_bytes() const = 0;
  virtual void end_stream() = 0;

  // Or no answer, and the connection for some other use. Null if the client has gone.
  virtual std::unique_ptr<Connection> take_connection() = 0;
  void hang_up() { take_connection(); }

  // Or 101, after which the requests on this connection count as that peer's.
  virtual void continue_as(std::optional<Peer> peer) = 0;
};

// The bytes of an answer after which the connection is closed.
std::string last_answer(const Response& response);

// HTTP/1.1. A request's header has 32 KiB at most, and 30 s to come with its body; so has the next request.
class HttpServer {
 public:
  using Handler = std::function<void(const Request&, const std::shared_ptr<Exchange>&)>;

  struct Options {
    // When they are all taken, the oldest that is not being answered makes way, a stranger's first.
    std::size_t most_connections;
    std::size_t largest_body =
        0;  // With TLS, a client without a certificate gets 16 KiB. A coordinator's gets 256 MiB.
    std::optional<TlsContext> tls;
    std::optional<Peer> peer;  // Whom every client counts as.
  };

  HttpServer(EventLoop& loop, UniqueFd listener, Options options, Handler handler);
  HttpServer(const HttpServer&) = delete;
  ~HttpServer();

 private:
  class Client;
  class Turn;

  void accept(UniqueFd socket);

  EventLoop& loop_;
  Options options_;
  Handler handler_;
  std::list<std::shared_ptr<Client>> clients_;
  Acceptor acceptor_;
};

}  // namespace podkeeper::api
