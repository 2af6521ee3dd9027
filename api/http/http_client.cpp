#include "api/http/http_client.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/core.h>

#include "base/os/unix_socket.h"
#include "manifests/values/names.h"

namespace podkeeper::api {

namespace http = boost::beast::http;

namespace {

// From `299 - "TEXT"`.
std::string text_of_warning(std::string_view header) {
  std::string text;
  for (std::size_t index = header.find('"') + 1; index + 1 < header.size(); ++index)
    text += header[header[index] == '\\' ? ++index : index];
  return text;
}

}  // namespace

std::string serialize(const Request& request) {
  std::string text = fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nContent-Length: {}\r\n", request.method,
                                 request.target(), kServerName, request.body.size());
  for (const auto& [name, value] : request.headers) text += fmt::format("{}: {}\r\n", name, printable(value));
  return text + "\r\n" + request.body;
}

struct HttpClient::Call {
  std::string request;
  Done done;
  OnPiece on_piece;
  http::response_parser<http::string_body> parser;
  std::string unparsed;
};

HttpClient::HttpClient(EventLoop& loop, Endpoint endpoint)
    : loop_{loop},
      endpoint_{std::move(endpoint)},
      timeout_{loop, [this] { finish(Error{"it does not answer", ErrorKind::kTimedOut}); }},
      resolver_{loop} {}

HttpClient::~HttpClient() {
  if (call_) call_->done = nullptr;
}

void HttpClient::send(const Request& request, Duration patience, Done done, OnPiece on_piece) {
  if (call_) {
    call_->done = nullptr;
    connection_.reset();
  }
  call_ = std::make_shared<Call>();
  call_->request = serialize(request);
  call_->done = std::move(done);
  call_->on_piece = std::move(on_piece);
  call_->parser.body_limit(UINT64_MAX);
  call_->parser.header_limit(1U << 20U);
  timeout_.set(monotonic_now() + patience);
  connection_ ? connection_->send(std::exchange(call_->request, {})) : connect();
}

void HttpClient::connect() {
  const auto open = [socket = endpoint_.socket, address = endpoint_.address, attempt = endpoint_.attempt] {
    return std::make_shared<Result<UniqueFd>>(socket.empty() ? connect_tcp(address, attempt) : connect_unix(socket));
  };
  const auto opened = [this, weak = std::weak_ptr{call_}](const std::shared_ptr<Result<UniqueFd>>& socket) {
    if (const auto call = weak.lock(); call && call->done) start(*socket);
  };
  if (endpoint_.socket.empty() && !manifests::ip_address_fault(endpoint_.address.host).empty())
    return resolver_.run(open, opened);
  loop_.post([opened, socket = open()] { opened(socket); });
}

void HttpClient::start(Result<UniqueFd>& socket) {
  if (!socket) return finish(socket.error());
  connection_ = std::make_unique<Connection>(loop_, std::move(*socket), endpoint_.tls ? &*endpoint_.tls : nullptr);
  connection_->handle(
      {[this](std::string_view data) { receive(data); }, [this](const Error& error) { finish(error); }});
  connection_->send(std::exchange(call_->request, {}));
}

void HttpClient::receive(std::string_view data) {
  const auto call = call_;
  if (!call) return connection_.reset();
  auto& parser = call->parser;
  call->unparsed += data;
  boost::beast::error_code error;
  while (!call->unparsed.empty() && !parser.is_done() && !error)
    call->unparsed.erase(0, parser.put(boost::asio::const_buffer{call->unparsed.data(), call->unparsed.size()}, error));
  if (error && error != http::error::need_more) return finish(Error{"its reply is not HTTP: " + error.message()});
  auto& message = parser.get();
  if (call->on_piece && parser.is_header_done() && message.result_int() == 200) {
    timeout_.set(std::nullopt);
    call->on_piece(std::exchange(message.body(), {}));
  }
  if (!call->done || !parser.is_done()) return;

  Response response{static_cast<int>(message.result_int()), std::string{message[http::field::content_type]},
                    std::move(message.body())};
  for (const auto& header : message) {
    if (header.name() == http::field::warning) response.warnings.push_back(text_of_warning(header.value()));
  }
  if (response.status == 101) {
    connection_->handle({});
    connection_->put_back(std::move(call->unparsed));
  } else if (!parser.keep_alive()) {
    connection_.reset();
  }
  finish(response);
}

void HttpClient::finish(const Result<Response>& outcome) {
  timeout_.set(std::nullopt);
  if (!outcome) connection_.reset();
  const auto call = std::exchange(call_, nullptr);
  if (!call) return;
  std::exchange(call->done, nullptr)(outcome);
}

std::unique_ptr<Connection> HttpClient::take_connection() { return std::move(connection_); }

HttpClient::OnPiece by_document(std::function<void(const json::value&)> on_document) {
  return [on_document = std::move(on_document), held = std::string{}](std::string_view piece) mutable {
    for (auto end = piece.find('\n'); end != std::string_view::npos; end = piece.find('\n')) {
      held += piece.substr(0, end);
      piece.remove_prefix(end + 1);
      if (const auto document = parse_json(std::exchange(held, {}))) on_document(*document);
    }
    held += piece;
  };
}

}  // namespace podkeeper::api
