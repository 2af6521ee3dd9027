#pragma once

#include <list>

#include "api/http/http.h"
#include "api/net/connection.h"
#include "base/loop/acceptor.h"

namespace podkeeper::api {

// The handle through which one request is answered. It may be kept for later; once the client has gone, it does
// nothing. If it is dropped, the client gets 503, or its stream is broken off.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual void respond(const Response& response) = 0;

  // Instead of respond(): streams a body of unknown length. `on_closed` is called if the client disconnects first.
  virtual void begin_stream(std::string_view content_type, Callback on_closed, Callback on_drained) = 0;
  virtual void send(std::string_view piece) = 0;
  virtual std::size_t unsent_bytes() const = 0;
  virtual void end_stream() = 0;

  // Instead of respond(): hands the connection over, unanswered. Null if the client has gone.
  virtual std::unique_ptr<Connection> take_connection() = 0;
  void hang_up() { take_connection(); }

  // Instead of respond(): sends 101, after which this connection's requests count as coming from `peer`.
  virtual void continue_as(std::optional<Peer> peer, Origin origin) = 0;

  // The client's socket. It stays the same if the connection is handed over.
  virtual std::weak_ptr<const UniqueFd> socket() const = 0;
};
using ExchangePtr = std::shared_ptr<Exchange>;

// The bytes of an answer after which the connection is closed.
std::string closing_response(const Response& response);

// HTTP/1.1. A request's header has 32 KiB at most, and 30 s to come with its body; so has the next request.
class HttpServer {
 public:
  using Handler = std::function<void(const Request&, const ExchangePtr&)>;

  struct Options {
    // At this limit, the oldest connection that is not being answered is closed, one without a certificate first.
    std::size_t most_connections;
    std::size_t largest_body = 0;  // With TLS, a client without a certificate gets 16 KiB, and a coordinator 256 MiB.
    std::optional<TlsContext> tls;
    std::optional<Peer> peer;  // If set, the identity of every client.
    // Whether an Authorization header is as good as a certificate, for the limit on the body.
    std::function<bool(std::string_view)> is_trusted;
  };

  HttpServer(EventLoop& loop, UniqueFd listener, Options options, Handler handler);
  HttpServer(const HttpServer&) = delete;
  ~HttpServer();

 private:
  class Client;
  class ClientExchange;

  void accept(UniqueFd socket);

  EventLoop& loop_;
  Options options_;
  Handler handler_;
  std::list<std::shared_ptr<Client>> clients_;
  Acceptor acceptor_;
};

}  // namespace podkeeper::api
