#include "api/http/websocket.h"

#include <deque>

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

namespace podkeeper::api {

namespace asio = boost::asio;
namespace beast = boost::beast;
using beast::error_code;

struct WebSocket::State {
  using Socket = asio::local::stream_protocol::socket;
  // One type for every handler, so that Beast's operations are compiled once.
  using Opened = std::function<void(error_code)>;
  using Moved = std::function<void(error_code, std::size_t)>;

  State(EventLoop& loop, UniqueFd socket, Handlers given)
      : stream{loop.context(), asio::local::stream_protocol{}, ::fcntl(socket.get(), F_DUPFD_CLOEXEC, 0)},
        handlers{std::move(given)} {}

  void read() {
    if (paused || !stream.is_open() || std::exchange(reading, true)) return;
    stream.async_read(incoming, Moved{[this](error_code error, std::size_t size) {
                        if (error) return handlers.on_closed("");
                        const std::string_view message{static_cast<const char*>(incoming.data().data()), size};
                        if (size > 0) handlers.on_message(static_cast<ExecChannel>(message.front()), message.substr(1));
                        incoming.clear();
                        reading = false;
                        read();
                      }});
  }

  // An empty message stands for the close.
  void queue(std::string message) {
    outgoing.push_back(std::move(message));
    if (outgoing.size() == 1) write();
  }

  void write() {
    if (outgoing.front().empty())
      return stream.async_close(beast::websocket::close_code::normal,
                                Opened{[this](error_code) { handlers.on_closed(""); }});
    stream.async_write(asio::buffer(outgoing.front()), Moved{[this](error_code error, std::size_t) {
                         // What the peer sent before it went is still to be read.
                         if (error) return;
                         outgoing.pop_front();
                         outgoing.empty() ? handlers.on_drained() : write();
                       }});
  }

  beast::websocket::stream<Socket, false> stream;
  Handlers handlers;
  beast::websocket::response_type response;
  beast::flat_buffer incoming;
  std::deque<std::string> outgoing;
  bool paused = false;
  bool reading = false;
};

WebSocket::WebSocket(EventLoop& loop, UniqueFd socket, const std::string& target, Handlers handlers)
    : state_{std::make_unique<State>(loop, std::move(socket), std::move(handlers))} {
  auto& stream = state_->stream;
  stream.binary(true);
  stream.auto_fragment(false);
  stream.set_option(beast::websocket::stream_base::decorator(
      [](auto& message) { message.set(beast::http::field::sec_websocket_protocol, kExecProtocol); }));
  const State::Opened opened = [state = state_.get()](error_code error) {
    if (error)
      return state->handlers.on_closed(state->response.body().empty() ? error.message() : state->response.body());
    state->handlers.on_open();
    state->read();
  };
  target.empty() ? stream.async_accept(opened) : stream.async_handshake(state_->response, "podkeeper", target, opened);
}

WebSocket::~WebSocket() = default;

void WebSocket::send(ExecChannel channel, std::string_view data) {
  state_->queue(static_cast<char>(channel) + std::string{data});
}

void WebSocket::pause_reading(bool paused) {
  state_->paused = paused;
  state_->read();
}

void WebSocket::close() { state_->queue(""); }

}  // namespace podkeeper::api
