#include "api/http_server.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <fmt/core.h>

namespace podkeeper::api {
namespace {

namespace http = boost::beast::http;

constexpr std::size_t kMostConnections = 16;
constexpr Duration kPatience = 10s;

}  // namespace

Result<UniqueFd> listen_tcp(const Address& address) {
  const addrinfo wanted{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV | AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &wanted, &found))
    return Error{"listen on " + address.authority() + ": " + ::gai_strerror(code)};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned{found, &::freeaddrinfo};
  UniqueFd socket{::socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  const int on = 1;
  if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      ::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    return os_error("listen on", address.authority());
  }
  return socket;
}

class HttpServer::Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(HttpServer& server, UniqueFd socket)
      : server_{server},
        socket_{std::move(socket)},
        watch_{server.loop_, socket_.get(), POLLIN, [this] { reply_.empty() ? read() : write(); }},
        timeout_{server.loop_, [this] { close(); }} {
    timeout_.set(monotonic_now() + kPatience);
  }

 private:
  void read() {
    std::array<char, 4096> buffer;
    const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (count < 0 && errno == EAGAIN) return;
    if (count <= 0) return close();
    unparsed_.append(buffer.data(), count);
    boost::beast::error_code error;
    unparsed_.erase(0, parser_.put(boost::asio::const_buffer{unparsed_.data(), unparsed_.size()}, error));
    if (error == http::error::need_more) return;
    watch_.set_events(0);
    if (error) return respond({.status = 400, .body = error.message() + "\n"});
    const http::verb method = parser_.get().method();
    if (method != http::verb::get && method != http::verb::head) return respond({.status = 405, .body = "only GET\n"});
    const std::string target{parser_.get().target()};
    server_.handler_(target.substr(0, target.find('?')), [weak = weak_from_this()](const Page& page) {
      if (const auto self = weak.lock()) self->respond(page);
    });
  }

  void respond(const Page& page) {
    const std::string reason{http::obsolete_reason(http::int_to_status(page.status))};
    reply_ = fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                         page.status, reason, page.content_type, page.body.size());
    if (parser_.get().method() != http::verb::head) reply_ += page.body;
    watch_.set_events(POLLOUT);
  }

  void write() {
    const ssize_t count = ::send(socket_.get(), reply_.data(), reply_.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == EAGAIN) return;
    reply_.erase(0, count < 0 ? std::string::npos : count);
    if (reply_.empty()) close();
  }

  void close() { std::erase(server_.connections_, shared_from_this()); }

  HttpServer& server_;
  UniqueFd socket_;
  http::request_parser<http::empty_body> parser_;
  std::string unparsed_;
  std::string reply_;
  FdWatch watch_;
  Timer timeout_;
};

HttpServer::HttpServer(EventLoop& loop, UniqueFd listener, Handler handler)
    : loop_{loop},
      handler_{std::move(handler)},
      acceptor_{loop, std::move(listener), [this](UniqueFd socket) { accept(std::move(socket)); }} {}

HttpServer::~HttpServer() = default;

void HttpServer::accept(UniqueFd socket) {
  if (connections_.size() == kMostConnections) connections_.erase(connections_.begin());
  connections_.push_back(std::make_shared<Connection>(*this, std::move(socket)));
}

}  // namespace podkeeper::api
