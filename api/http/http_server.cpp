#include "api/http/http_server.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/core.h>

namespace podkeeper::api {
namespace {

namespace http = boost::beast::http;

constexpr std::uint32_t kLargestHeader = 32U << 10U;
constexpr std::size_t kLargestAnonymousBody = 16U << 10U;
// A whole manifest directory comes in one request.
constexpr std::size_t kLargestCoordinatorBody = 256U << 20U;
constexpr Duration kRequestTimeout = 30s;

std::string status_line(int status) {
  return fmt::format("HTTP/1.1 {} {}\r\n", status, std::string{http::obsolete_reason(http::int_to_status(status))});
}

std::string warning_header(std::string_view warning) {
  std::string quoted;
  for (const char character : printable(warning))
    quoted.append(character == '"' || character == '\\' ? "\\" : "") += character;
  return "Warning: 299 - \"" + quoted + "\"\r\n";
}

std::string head_of(const Response& response, bool keep_alive) {
  std::string text = status_line(response.status);
  for (const std::string& warning : response.warnings) text += warning_header(warning);
  return text + fmt::format("Content-Type: {}\r\nContent-Length: {}\r\n{}\r\n", response.content_type,
                            response.body.size(), keep_alive ? "" : "Connection: close\r\n");
}

Response failure(int status, const std::string& why) {
  return json_response(
      {{"kind", "Status"}, {"apiVersion", "v1"}, {"status", "Failure"}, {"message", why}, {"code", status}}, status);
}

}  // namespace

std::string closing_response(const Response& response) { return head_of(response, false) + response.body; }

class HttpServer::Client : public std::enable_shared_from_this<Client> {
 public:
  Client(HttpServer& server, UniqueFd socket)
      : server_{server},
        origin_{peer_address(socket.get())},
        connection_{std::make_unique<Connection>(server.loop_, std::move(socket),
                                                 server.options_.tls ? &*server.options_.tls : nullptr)},
        peer_{server.options_.peer},
        timeout_{server.loop_, [this] { close(); }} {
    connection_->handle(
        {[this](std::string_view data) { receive(data); }, [this](const Error&) { close(); }, [this] { drained(); }});
    timeout_.set(monotonic_now() + kRequestTimeout);
  }

  // At the limit of connections, the lowest is closed first.
  int keep_priority() const { return state_ == State::kAnswering ? 2 : (peer_ ? 1 : 0); }

  void close() {
    const auto self = shared_from_this();
    connection_.reset();
    server_.clients_.remove(self);
    if (const Callback closed = std::exchange(on_closed_, nullptr)) closed();
  }

 private:
  friend ClientExchange;
  enum class State : std::uint8_t { kReading, kAnswering, kFlushing };

  void receive(std::string_view data) {
    const auto self = shared_from_this();
    if (!keep_alive_ && state_ != State::kReading) return;
    unparsed_ += data;
    if (state_ == State::kReading) return parse();
    if (unparsed_.size() > kLargestHeader) connection_->pause_reading(true);
  }

  void parse() {
    if (!parser_) {
      if (!peer_ && !is_relayed_) peer_ = connection_->peer();
      body_limit_ = is_coordinator(peer_) ? kLargestCoordinatorBody : server_.options_.largest_body;
      parser_.emplace();
      parser_->header_limit(kLargestHeader);
      parser_->body_limit(body_limit_);
    }
    boost::beast::error_code error;
    while (!unparsed_.empty() && !parser_->is_done() && !error) {
      const bool had_header = parser_->is_header_done();
      unparsed_.erase(0, parser_->put(boost::asio::const_buffer{unparsed_.data(), unparsed_.size()}, error));
      if (!error && !had_header) error = take_header();
    }
    if (error == http::error::body_limit)
      return refuse(413,
                    "the body is larger than the limit of " + format_bytes(static_cast<std::int64_t>(body_limit_)));
    if (error == http::error::header_limit || (error && unparsed_.size() > 2 * std::size_t{kLargestHeader}))
      return refuse(431, "the header is larger than the limit of 32Ki");
    if (error && error != http::error::need_more) return refuse(400, error.message());
    if (parser_->is_done()) dispatch();
  }

  boost::beast::error_code take_header() {
    const Options& options = server_.options_;
    const std::string authorization{parser_->get()[http::field::authorization]};
    if (options.tls && !peer_ && !(options.is_trusted && options.is_trusted(authorization))) {
      body_limit_ = kLargestAnonymousBody;
      parser_->body_limit(body_limit_);
      if (parser_->content_length().value_or(0) > body_limit_) return http::error::body_limit;
    }
    if (parser_->get().count(http::field::expect) > 0) connection_->send(status_line(100) + "\r\n");
    return {};
  }

  void dispatch();

  // What the client is still sending is read and dropped: to close with unread data would send a reset, which loses the
  // response.
  void refuse(int status, const std::string& why) {
    keep_alive_ = false;
    state_ = State::kFlushing;
    connection_->send(closing_response(failure(status, why)));
    timeout_.set(monotonic_now() + 2s);
  }

  void finish_answer() {
    on_closed_ = on_drained_ = nullptr;
    state_ = State::kFlushing;
    timeout_.set(monotonic_now() + kRequestTimeout);
    server_.loop_.post([weak = weak_from_this()] {
      if (const auto self = weak.lock(); self && self->connection_ && self->connection_->unsent_bytes() == 0)
        self->drained();
    });
  }

  void drained() {
    const auto self = shared_from_this();
    if (const Callback waiting = on_drained_) waiting();
    if (state_ != State::kFlushing) return;
    if (!keep_alive_) return close();
    state_ = State::kReading;
    connection_->pause_reading(false);
    parse();
  }

  HttpServer& server_;
  Origin origin_;
  std::unique_ptr<Connection> connection_;
  std::optional<Peer> peer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  std::string unparsed_;
  std::size_t body_limit_ = 0;
  State state_ = State::kReading;
  bool keep_alive_ = true;
  bool is_relayed_ = false;
  Callback on_closed_;
  Callback on_drained_;
  Timer timeout_;
};

class HttpServer::ClientExchange final : public Exchange {
 public:
  ClientExchange(std::weak_ptr<Client> client, bool wants_body) : client_{std::move(client)}, wants_body_{wants_body} {}
  ClientExchange(const ClientExchange&) = delete;
  ~ClientExchange() override {
    if (live()) is_streaming_ ? hang_up() : respond(failure(503, "the server gave the request up; try again"));
  }

  void respond(const Response& response) override {
    if (const auto client = finish())
      client->connection_->send(head_of(response, client->keep_alive_) + (wants_body_ ? response.body : ""));
  }

  void begin_stream(std::string_view content_type, Callback on_closed, Callback on_drained) override {
    const auto client = live();
    if (!client) return on_closed();
    is_streaming_ = true;
    client->on_closed_ = std::move(on_closed);
    client->on_drained_ = std::move(on_drained);
    client->connection_->send(
        fmt::format("{}Content-Type: {}\r\nTransfer-Encoding: chunked\r\n\r\n", status_line(200), content_type));
  }

  void send(std::string_view piece) override {
    if (const auto client = live(); client && !piece.empty())
      client->connection_->send(fmt::format("{:x}\r\n{}\r\n", piece.size(), piece));
  }

  std::size_t unsent_bytes() const override { return live() ? live()->connection_->unsent_bytes() : 0; }

  void end_stream() override {
    if (const auto client = finish()) client->connection_->send("0\r\n\r\n");
  }

  std::unique_ptr<Connection> take_connection() override {
    const auto client = finish();
    if (!client) return nullptr;
    auto connection = std::move(client->connection_);
    connection->handle({});
    connection->put_back(std::move(client->unparsed_));
    client->close();
    return connection;
  }

  void continue_as(std::optional<Peer> peer, Origin origin) override {
    const auto client = finish();
    if (!client) return;
    client->peer_ = std::move(peer);
    client->origin_ = std::move(origin);
    client->is_relayed_ = true;
    client->connection_->send(status_line(101) + "\r\n");
  }

  std::weak_ptr<const UniqueFd> socket() const override {
    return live() ? live()->connection_->socket() : std::weak_ptr<const UniqueFd>{};
  }

 private:
  std::shared_ptr<Client> live() const {
    auto client = client_.lock();
    return client && client->connection_ ? client : nullptr;
  }

  std::shared_ptr<Client> finish() {
    auto client = live();
    client_.reset();
    if (client) client->finish_answer();
    return client;
  }

  std::weak_ptr<Client> client_;
  bool wants_body_;
  bool is_streaming_ = false;
};

void HttpServer::Client::dispatch() {
  keep_alive_ = parser_->keep_alive();
  auto message = parser_->release();
  parser_.reset();
  Request request{.method = std::string{message.method_string()},
                  .body = std::move(message.body()),
                  .peer = peer_,
                  .origin = origin_};
  request.set_target(std::string{message.target()});
  for (const auto& field : message)
    request.headers.emplace(lower_case(std::string{field.name_string()}), std::string{field.value()});
  state_ = State::kAnswering;
  timeout_.set(std::nullopt);
  server_.handler_(request, std::make_shared<ClientExchange>(weak_from_this(), request.method != "HEAD"));
}

HttpServer::HttpServer(EventLoop& loop, UniqueFd listener, Options options, Handler handler)
    : loop_{loop},
      options_{std::move(options)},
      handler_{std::move(handler)},
      acceptor_{loop, std::move(listener), [this](UniqueFd socket) { accept(std::move(socket)); }} {}

HttpServer::~HttpServer() = default;

void HttpServer::accept(UniqueFd socket) {
  if (clients_.size() >= options_.most_connections) {
    const auto least = std::ranges::min(clients_, {}, &Client::keep_priority);
    if (least->keep_priority() == 2) return;
    least->close();
  }
  clients_.push_back(std::make_shared<Client>(*this, std::move(socket)));
}

}  // namespace podkeeper::api
