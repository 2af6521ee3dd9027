#include "api/http/http_client.h"

#include <set>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/core.h>

#include "base/os/unix_socket.h"

namespace podkeeper::api {

namespace http = boost::beast::http;

namespace {

constexpr std::uint32_t kLargestReplyHeader = 1U << 20U;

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

// One request, and as much of its response as has come.
struct HttpClient::Call {
  // Go's client, and so the kubelet, accepts many headers that Beast refuses. So the header is read here, and Beast
  // gets a strict one with only the fields that say where the body ends. False until all of the header has come.
  Result<bool> read_header() {
    const std::size_t end = std::min(unparsed.find("\n\n"), unparsed.find("\n\r\n"));
    if (std::min(end, unparsed.size()) > kLargestReplyHeader) return Error{"the reply's header is larger than 1 MiB"};
    // A server of another protocol is known by its first line, after which it may wait for us.
    if (end == std::string::npos && (unparsed.starts_with("HTTP/") || unparsed.find('\n') == std::string::npos))
      return false;
    const auto lines = split(std::string_view{unparsed}.substr(0, end), '\n');
    const auto parts = words(lines.front());
    if (parts.size() < 2 || !parts[0].starts_with("HTTP/") || parts[1].size() != 3 || parse_integer(parts[1]) < 100)
      return Error{"the reply is not HTTP: it begins with " + quote(trim(lines.front()))};
    response = {static_cast<int>(*parse_integer(parts[1])), ""};
    keep_alive = parts[0] != "HTTP/1.0";
    std::string strict = fmt::format("HTTP/1.1 {} -\r\n", parts[1]);
    std::set<std::string> framing{"content-length", keep_alive ? "transfer-encoding" : "content-length"};
    for (const std::string_view line : lines) {
      const std::string name = lower_case(line.substr(0, line.find(':')));
      if (name.size() == line.size()) continue;
      const std::string_view value = trim(line.substr(name.size() + 1));
      if (framing.erase(name) > 0) strict += fmt::format("{}: {}\r\n", name, value);
      if (name == "connection" && lower_case(value) == "close") keep_alive = false;
      if (name == "content-type") response.content_type = value;
      if (name == "location" && response.location.empty()) response.location = value;
      if (name == "warning") response.warnings.push_back(text_of_warning(value));
    }
    unparsed.replace(0, unparsed.find('\n', end + 1) + 1, strict + "\r\n");
    parser.emplace().header_limit(kLargestReplyHeader);
    parser->body_limit(UINT64_MAX);
    return true;
  }

  // True once the response is complete, or has as much of the body as is wanted.
  Result<bool> parse() {
    while (!unparsed.empty() && !(parser && parser->is_done())) {
      if (parser && parser->content_length().value_or(0) > body_limit) {
        // Beast would reserve the whole declared length at the body's first byte.
        parser->get().body() = std::move(unparsed);
        return true;
      }
      if (auto has_header = parser ? true : read_header(); !has_header || !*has_header) return has_header;
      boost::beast::error_code error;
      unparsed.erase(0, parser->put(boost::asio::const_buffer{unparsed.data(), unparsed.size()}, error));
      if (error == http::error::need_more) break;
      if (error) return Error{"the reply is not HTTP: " + error.message()};
      if (response.status < 200 && response.status != 101) parser.reset();
    }
    return parser && (parser->is_done() || parser->get().body().size() >= body_limit);
  }

  Response complete() {
    response.body = std::move(parser->get().body());
    response.body.resize(std::min(response.body.size(), body_limit));
    return std::move(response);
  }

  std::string request;
  std::size_t body_limit = kNoLimit;
  Done done;
  OnPiece on_piece;
  std::string unparsed;
  std::optional<http::response_parser<http::string_body>> parser;  // Absent until the header has come.
  Response response;
  bool keep_alive = false;
};

HttpClient::HttpClient(EventLoop& loop, Endpoint endpoint)
    : loop_{loop},
      endpoint_{std::move(endpoint)},
      timeout_{loop, [this] { finish(Error{"it does not answer", ErrorKind::kTimedOut}); }} {}

HttpClient::~HttpClient() {
  if (call_) call_->done = nullptr;
}

void HttpClient::send(const Request& request, Duration timeout, Done done, OnPiece on_piece) {
  send_raw(serialize(request), kNoLimit, std::move(done));
  call_->on_piece = std::move(on_piece);
  timeout_.set(monotonic_now() + timeout);
}

void HttpClient::send_raw(std::string request, std::size_t body_limit, Done done) {
  if (call_) {
    call_->done = nullptr;
    connection_.reset();
    timeout_.set(std::nullopt);
  }
  call_ = std::make_shared<Call>();
  call_->body_limit = body_limit;
  call_->done = std::move(done);
  if (connection_) return connection_->send(request);
  call_->request = std::move(request);
  if (endpoint_.socket.empty())
    return void(
        dialer_.emplace(loop_, endpoint_.address, std::bind_front(&HttpClient::start, this), endpoint_.attempt));
  loop_.post([this, weak = std::weak_ptr{call_}] {
    if (const auto call = weak.lock(); call && call->done) start(connect_unix(endpoint_.socket));
  });
}

void HttpClient::start(Result<UniqueFd> socket) {
  dialer_.reset();
  if (!socket) return finish(socket.error());
  connection_ = std::make_unique<Connection>(loop_, std::move(*socket), endpoint_.tls ? &*endpoint_.tls : nullptr);
  connection_->handle({std::bind_front(&HttpClient::receive, this), std::bind_front(&HttpClient::closed, this)});
  connection_->send(std::exchange(call_->request, {}));
}

void HttpClient::receive(std::string_view data) {
  const auto call = call_;
  if (!call) return connection_.reset();
  call->unparsed += data;
  const auto is_complete = call->parse();
  if (!is_complete) return finish(is_complete.error());
  if (call->on_piece && call->parser && call->response.status == 200) {
    timeout_.set(std::nullopt);
    call->on_piece(std::exchange(call->parser->get().body(), {}));
  }
  if (!call->done || !*is_complete) return;
  if (call->response.status == 101) {
    connection_->handle({});
    connection_->put_back(std::move(call->unparsed));
  } else if (!call->keep_alive || !call->parser->is_done()) {
    connection_.reset();
  }
  finish(call->complete());
}

void HttpClient::closed(const Error& error) {
  connection_.reset();
  const bool ends_body = call_ && call_->parser && call_->body_limit != kNoLimit && error.is(ErrorKind::kClosed);
  ends_body ? finish(call_->complete()) : finish(error);
}

void HttpClient::finish(const Result<Response>& outcome) {
  timeout_.set(std::nullopt);
  dialer_.reset();
  if (!outcome) connection_.reset();
  if (const auto call = std::exchange(call_, nullptr)) std::exchange(call->done, nullptr)(outcome);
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
