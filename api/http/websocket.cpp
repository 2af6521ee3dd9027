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

constexpr std::size_t kLargestWebSocketMessage = 16U << 20U;
constexpr Duration kPausedPongPeriod = 5s;

struct WebSocket::State {
  using Socket = asio::local::stream_protocol::socket;
  // One type for every handler, so that Beast's operations are compiled once.
  using Opened = std::function<void(error_code)>;
  using Moved = std::function<void(error_code, std::size_t)>;

  State(EventLoop& loop, UniqueFd socket, Handlers given)
      : stream{loop.context(), asio::local::stream_protocol{}, ::fcntl(socket.get(), F_DUPFD_CLOEXEC, 0)},
        handlers{std::move(given)},
        next_pong{loop, [this] { pong(); }} {}

  void read() {
    if (paused || !is_open || std::exchange(reading, true)) return;
    stream.async_read(incoming, Moved{[this](error_code error, std::size_t size) {
                        if (error) return end("");
                        if (size > 0) handlers.on_message({static_cast<const char*>(incoming.data().data()), size});
                        incoming.clear();
                        reading = false;
                        read();
                      }});
  }

  void write() {
    if (writing || !is_open || (outgoing.empty() && !closing)) return;
    writing = true;
    if (outgoing.empty())
      return stream.async_close(beast::websocket::close_code::normal, Opened{[this](error_code) { end(""); }});
    stream.async_write(asio::buffer(outgoing.front()), Moved{[this](error_code error, std::size_t size) {
                         // What the peer sent before it went is still to be read.
                         if (error) return;
                         writing = false;
                         unsent -= size;
                         outgoing.pop_front();
                         outgoing.empty() && !closing ? handlers.on_drained() : write();
                       }});
  }

  void pong() {
    if (!paused || !is_open || std::exchange(ponging, true)) return;
    stream.async_pong({}, Opened{[this](error_code error) {
                        if (error) return end("");
                        ponging = false;
                        next_pong.set(monotonic_now() + kPausedPongPeriod);
                      }});
  }

  void end(const std::string& refusal) {
    is_open = false;
    closing = true;
    if (const auto closed = std::exchange(handlers.on_closed, nullptr)) closed(refusal);
  }

  beast::websocket::stream<Socket, false> stream;
  Handlers handlers;
  Timer next_pong;
  beast::websocket::response_type response;
  beast::flat_buffer incoming;
  std::deque<std::string> outgoing;
  std::size_t unsent = 0;
  bool is_open = false;
  bool paused = false;
  bool reading = false;
  bool writing = false;
  bool ponging = false;
  bool closing = false;
};

WebSocket::WebSocket(EventLoop& loop, UniqueFd socket, const std::string& target, const std::string& protocol,
                     Handlers handlers)
    : state_{std::make_unique<State>(loop, std::move(socket), std::move(handlers))} {
  auto& stream = state_->stream;
  stream.binary(protocol != kBase64Logs);
  stream.auto_fragment(false);
  stream.read_message_max(kLargestWebSocketMessage);
  stream.set_option(beast::websocket::stream_base::decorator([protocol](auto& message) {
    if (!protocol.empty()) message.set(beast::http::field::sec_websocket_protocol, protocol);
  }));
  const State::Opened opened = [state = state_.get()](error_code error) {
    if (error) return state->end(state->response.body().empty() ? error.message() : state->response.body());
    state->is_open = true;
    state->handlers.on_open();
    state->write();
    state->read();
  };
  target.empty() ? stream.async_accept(opened) : stream.async_handshake(state_->response, "podkeeper", target, opened);
}

WebSocket::~WebSocket() = default;

void WebSocket::send(std::string message) {
  if (state_->closing) return;
  state_->unsent += message.size();
  state_->outgoing.push_back(std::move(message));
  state_->write();
}

std::size_t WebSocket::unsent_bytes() const { return state_->unsent; }

void WebSocket::pause_reading(bool paused) {
  const bool was_paused = std::exchange(state_->paused, paused);
  if (paused && !was_paused) state_->next_pong.set(monotonic_now() + kPausedPongPeriod);
  state_->read();
}

void WebSocket::close() {
  state_->closing = true;
  state_->write();
}

}  // namespace podkeeper::api
