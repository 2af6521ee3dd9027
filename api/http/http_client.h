#pragma once

#include "api/http/http.h"
#include "api/net/connection.h"
#include "api/net/dialer.h"

namespace podkeeper::api {

// Where a server is: a Unix socket, or else an address.
struct Endpoint {
  Path socket;
  Address address;
  std::optional<TlsContext> tls;
  std::size_t attempt = 0;  // Chooses among the addresses of a name.

  std::string name() const { return socket.empty() ? address.authority() : socket.native(); }
};

std::string serialize(const Request& request);

// One request at a time, on a connection that is kept for the next. A new request abandons the one before, and so does
// destruction. Both are allowed in its callbacks.
class HttpClient {
 public:
  using Done = std::function<void(const Result<Response>&)>;
  using OnPiece = std::function<void(std::string_view)>;

  HttpClient(EventLoop& loop, Endpoint endpoint);
  HttpClient(const HttpClient&) = delete;
  ~HttpClient();

  // With `on_piece`, the body of a 200 response goes there as it arrives, and `timeout` covers only the header.
  void send(const Request& request, Duration timeout, Done done, OnPiece on_piece = nullptr);
  // Sends a request that the caller has written out, with no timeout. The response has at most `body_limit` bytes of
  // the body, and is complete even if the server closes the connection before the body's end.
  void send_raw(std::string request, std::size_t body_limit, Done done);
  // After the status 101.
  std::unique_ptr<Connection> take_connection();

 private:
  struct Call;

  void start(Result<UniqueFd> socket);
  void receive(std::string_view data);
  void closed(const Error& error);
  void finish(const Result<Response>& outcome);

  EventLoop& loop_;
  Endpoint endpoint_;
  std::unique_ptr<Connection> connection_;
  std::shared_ptr<Call> call_;
  Timer timeout_;
  std::optional<Dialer> dialer_;
};

// Gathers the pieces of a stream into the JSON documents that are its lines.
HttpClient::OnPiece by_document(std::function<void(const json::value&)> on_document);

}  // namespace podkeeper::api
