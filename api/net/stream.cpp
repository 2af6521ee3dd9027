#include "api/net/stream.h"

#include <optional>
#include <tuple>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>

namespace podkeeper::api {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

namespace {

constexpr std::size_t kReadSize = 4096;

// Made on first use: setting up TLS costs megabytes that most nodes never need.
asio::ssl::context& tls_context() {
  static asio::ssl::context context{asio::ssl::context::tls_client};
  return context;
}

}  // namespace

struct Stream::State : std::enable_shared_from_this<State> {
  explicit State(asio::io_context& context) : socket{context} {}

  // An Asio handler that keeps the buffers alive, and goes on to `next` only after a success.
  template <class Next>
  auto then(const char* action, const Done& done, Next next) {
    return [self = shared_from_this(), action, done, next = std::move(next)](error_code error, const auto&... results) {
      if (self->closed) return;
      if (!error) return next(results...);
      const bool not_tls = error.category() == asio::error::get_ssl_category() &&
                           ERR_GET_REASON(static_cast<unsigned long>(error.value())) == SSL_R_WRONG_VERSION_NUMBER;
      const int code = error.category() == boost::system::system_category() ? error.value() : 0;
      const std::string message = action + (" " + self->address.authority()) + ": " + error.message();
      done(not_tls ? Error{message, ErrorKind::kNotTls} : errno_error(message, code));
    };
  }

  void connect_to(const std::vector<tcp::endpoint>& endpoints, const Done& done) {
    asio::async_connect(socket, endpoints, then("connect to", done, [this, done](const auto& /*endpoint*/) {
                          if (!address.tls) return done({});
                          tls.emplace(socket, tls_context());
                          ::SSL_ctrl(tls->native_handle(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                                     address.host.data());
                          tls->async_handshake(asio::ssl::stream_base::client,
                                               then("shake hands with", done, [done] { done({}); }));
                        }));
  }

  Address address;
  tcp::socket socket;
  std::optional<tcp::resolver> resolver;
  std::optional<asio::ssl::stream<tcp::socket&>> tls;
  std::string outgoing;
  std::string incoming;
  bool closed = false;
};

Stream::Stream(EventLoop& loop) : state_{std::make_shared<State>(loop.context())} {}

Stream::~Stream() {
  state_->closed = true;
  error_code ignored;
  std::ignore = state_->socket.close(ignored);
}

void Stream::connect(const Address& address, const Done& done) {
  State* state = state_.get();
  state->address = address;
  error_code not_numeric;
  const auto ip = asio::ip::make_address(address.host, not_numeric);
  if (!not_numeric) {
    std::vector<tcp::endpoint> endpoints{{ip, static_cast<std::uint16_t>(address.port)}};
    const auto other = asio::ip::make_address(address.other_host, not_numeric);
    if (!not_numeric && other != ip) endpoints.emplace_back(other, address.port);
    return state->connect_to(endpoints, done);
  }
  state->resolver.emplace(state->socket.get_executor());
  state->resolver->async_resolve(address.host, std::to_string(address.port), tcp::resolver::numeric_service,
                                 state->then("look up", done, [state, done](const tcp::resolver::results_type& found) {
                                   state->connect_to({found.begin(), found.end()}, done);
                                 }));
}

void Stream::write(std::string data, const Done& done) {
  state_->outgoing = std::move(data);
  const std::function<void(error_code, std::size_t)> handler =
      state_->then("write to", done, [done](std::size_t) { done({}); });
  if (state_->tls) return asio::async_write(*state_->tls, asio::buffer(state_->outgoing), handler);
  asio::async_write(state_->socket, asio::buffer(state_->outgoing), handler);
}

void Stream::read(std::function<void(const Result<std::string_view>&)> done) {
  const auto handler = [state = state_, done = std::move(done)](error_code error, std::size_t count) {
    if (state->closed) return;
    if (error && error != asio::error::eof && error != asio::ssl::error::stream_truncated) {
      return done(Error{"read from " + state->address.authority() + ": " + error.message()});
    }
    done(std::string_view{state->incoming.data(), count});
  };
  state_->incoming.resize(kReadSize);
  if (state_->tls) return state_->tls->async_read_some(asio::buffer(state_->incoming), handler);
  state_->socket.async_read_some(asio::buffer(state_->incoming), handler);
}

}  // namespace podkeeper::api
