#include "api/http/http_get.h"

#include <set>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/core.h>

#include "base/text.h"

namespace podkeeper::api {
namespace {

namespace http = boost::beast::http;

constexpr std::size_t kLongestBody = 10U << 10U;
constexpr std::uint32_t kLongestHeader = 1U << 20U;
constexpr int kMostRedirects = 10;

std::string escaped_target(std::string_view target) {
  std::string escaped = target.starts_with('/') ? "" : "/";
  for (const char character : target.substr(0, target.find('#'))) {
    const auto byte = static_cast<unsigned char>(character);
    escaped += byte <= ' ' || byte >= 0x7f ? fmt::format("%{:02X}", byte) : std::string(1, character);
  }
  return escaped;
}

Result<std::string> serialize(const HttpRequest& request) {
  auto headers = request.headers;
  if (std::ranges::none_of(headers, [](const auto& header) { return lower_case(header.first) == "host"; })) {
    headers.emplace(headers.begin(), "Host", request.address.authority());
  }
  std::string text = "GET " + escaped_target(request.target) + " HTTP/1.1\r\n";
  for (const auto& [name, value] : headers) {
    if (value.find_first_of(std::string_view{"\r\n\0", 3}) != std::string::npos) {
      return Error{"the value of the header " + name + " holds a line break", ErrorKind::kInvalid};
    }
    text.append(name).append(": ").append(value).append("\r\n");
  }
  return text + "Connection: close\r\n\r\n";
}

// Nothing if the location is on another host.
std::optional<HttpRequest> redirected(HttpRequest request, std::string_view location) {
  const auto slashes = location.find("//");
  if (slashes == std::string_view::npos || location.find_first_of("/?") < slashes) {
    const std::string path = request.target.substr(0, request.target.find('?'));
    request.target = (location.starts_with('/') ? "" : path.substr(0, path.rfind('/') + 1)) + std::string{location};
    return request;
  }
  if (slashes > 0) request.address.tls = lower_case(location.substr(0, slashes)) == "https:";
  location.remove_prefix(slashes + 2);
  const std::string_view authority = location.substr(0, location.find_first_of("/?#"));
  const auto colon = authority.ends_with(']') ? std::string_view::npos : authority.rfind(':');
  std::string host = lower_case(authority.substr(0, colon));
  std::erase_if(host, [](char character) { return character == '[' || character == ']'; });
  if (host != lower_case(request.address.host)) return std::nullopt;
  const int usual_port = request.address.tls ? 443 : 80;
  request.address.port = colon == std::string_view::npos
                             ? usual_port
                             : static_cast<int>(parse_integer(authority.substr(colon + 1)).value_or(usual_port));
  request.target = location.substr(authority.size());
  return request;
}

// Where the empty line after the header ends. A line may end with a bare LF.
std::size_t end_of_head(std::string_view text) {
  const std::size_t bare = text.find("\n\n");
  const std::size_t full = text.find("\n\r\n");
  if (bare == full) return std::string_view::npos;
  return bare < full ? bare + 2 : full + 3;
}

// Go's client, and so the kubelet, accepts much that Beast refuses. This writes the head of a response anew, in the
// strict form and with only the fields that matter here.
Result<std::string> strict_head(std::string_view head) {
  const auto lines = split(head, '\n');
  const auto parts = words(lines.front());
  if (parts.size() < 2 || !parts[0].starts_with("HTTP/") || parts[1].size() != 3 || parse_integer(parts[1]) < 100)
    return Error{"the reply is not HTTP: it begins with " + quote(trim(lines.front()))};
  std::string strict = fmt::format("HTTP/1.1 {} -\r\n", parts[1]);
  std::set<std::string> wanted{"content-length", "location", "transfer-encoding"};
  if (parts[0] == "HTTP/1.0") wanted.erase("transfer-encoding");
  for (const std::string_view line : lines) {
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos && wanted.erase(lower_case(line.substr(0, colon))) > 0)
      strict += fmt::format("{}\r\n", trim(line));
  }
  return strict + "\r\n";
}

}  // namespace

struct HttpGet::Exchange {
  explicit Exchange(EventLoop& loop) : stream{loop} { expect_response(); }

  void expect_response() {
    parser.emplace();
    parser->header_limit(kLongestHeader);
    parser->body_limit(UINT64_MAX);
  }

  // False until all of it has come.
  Result<bool> make_head_strict() {
    const std::size_t end = end_of_head(unparsed);
    if (std::min(end, unparsed.size()) > kLongestHeader) return Error{"the reply's header is larger than 1 MiB"};
    // A server of another protocol is known by its first line, after which it may wait for us.
    if (end == std::string::npos && (unparsed.starts_with("HTTP/") || unparsed.find('\n') == std::string::npos))
      return false;
    const auto head = strict_head(std::string_view{unparsed}.substr(0, end));
    if (!head) return head.error();
    unparsed.replace(0, end, *head);
    return true;
  }

  // True once as much of the response as we want has come.
  Result<bool> feed(std::string_view piece) {
    unparsed += piece;
    boost::beast::error_code error;
    while (!unparsed.empty() && !parser->is_done() && !error) {
      if (!parser->is_header_done()) {
        const auto is_whole = make_head_strict();
        if (!is_whole) return is_whole.error();
        if (!*is_whole) break;
      }
      // Beast reserves the whole declared length at the first byte of a body, so a long one is not given to it.
      if (parser->is_header_done() && parser->content_length().value_or(0) > kLongestBody) return true;
      unparsed.erase(0, parser->put(boost::asio::const_buffer{unparsed.data(), unparsed.size()}, error));
      if (parser->is_done() && parser->get().result_int() / 100 == 1) expect_response();
    }
    if (error && error != http::error::need_more) return Error{"the reply is not HTTP: " + error.message()};
    if (piece.empty() && !parser->is_header_done()) return Error{"the connection was closed without a reply"};
    return piece.empty() || parser->is_done() || parser->get().body().size() >= kLongestBody;
  }

  Stream stream;
  std::optional<http::response_parser<http::string_body>> parser;
  std::string unparsed;
};

HttpGet::HttpGet(EventLoop& loop, HttpRequest request, Done done)
    : loop_{loop}, request_{std::move(request)}, done_{std::move(done)} {
  start();
}

HttpGet::~HttpGet() = default;

void HttpGet::start() {
  exchange_ = std::make_unique<Exchange>(loop_);
  exchange_->stream.connect(request_.address, [this](const Result<void>& connected) {
    if (!connected) return complete(connected.error());
    auto text = serialize(request_);
    if (!text) return complete(text.error());
    exchange_->stream.write(std::move(*text),
                            [this](const Result<void>& written) { written ? read() : complete(written.error()); });
  });
}

void HttpGet::read() {
  exchange_->stream.read([this](const Result<std::string_view>& piece) {
    if (!piece) return complete(piece.error());
    const auto whole = exchange_->feed(*piece);
    if (!whole) return complete(whole.error());
    *whole ? finish() : read();
  });
}

void HttpGet::finish() {
  const auto& response = exchange_->parser->get();
  const int status = static_cast<int>(response.result_int());
  const std::string location{response[http::field::location]};
  const bool is_redirect = status / 100 == 3 && !location.empty();
  auto next = is_redirect ? redirected(request_, location) : std::nullopt;
  if (!next) {
    const std::string& body =
        exchange_->parser->content_length().value_or(0) > kLongestBody ? exchange_->unparsed : response.body();
    return complete(HttpResponse{status, body.substr(0, kLongestBody), is_redirect});
  }
  if (++redirects_ == kMostRedirects) return complete(Error{"stopped after 10 redirects"});
  request_ = std::move(*next);
  start();
}

void HttpGet::complete(const Result<HttpResponse>& result) {
  // The callback may destroy this object.
  const Done done = std::move(done_);
  done(result);
}

}  // namespace podkeeper::api
