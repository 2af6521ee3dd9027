#pragma once

#include <memory>

#include "api/net/address.h"
#include "api/net/tls.h"
#include "base/loop/event_loop.h"
#include "base/os/unique_fd.h"

namespace podkeeper::api {

// Bytes both ways on the loop, over a socket, a pipe or a terminal, with or without TLS. It may be destroyed from any
// handler, and calls none from within its own methods. SIGPIPE must be ignored.
class Connection {
 public:
  struct Handlers {
    std::function<void(std::string_view)> on_data;  // Without it, nothing is read.
    std::function<void(const Error&)> on_closed;
    Callback on_drained;
    // With it, the end of the peer's data leaves the connection open for sending.
    Callback on_input_ended;
  };

  Connection(EventLoop& loop, UniqueFd fd, const TlsContext* tls = nullptr);
  Connection(const Connection&) = delete;
  ~Connection();

  void handle(Handlers handlers);
  void send(std::string_view data);
  // Like send(), and the data shares no TLS record with any other.
  void send_apart(std::string_view data);
  // Tells the peer that no more will come, once all has been sent. Only for a socket without TLS.
  void end_output();
  std::size_t unsent_bytes() const;
  void pause_reading(bool paused);
  // Gives back bytes that were read too early. The next handler gets them first.
  void put_back(std::string data);
  std::optional<Peer> peer() const;
  // Lets another part shut the connection down later, wherever it has been handed on to.
  std::weak_ptr<const UniqueFd> socket() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Passes bytes both ways, as fast as the slower side takes them. Ends when one side has closed and the other has been
// given all that it sent; or at once, if the right side sends more after the left has closed.
// Data from two TLS records of the right side never shares one on the left.
class Splice {
 public:
  // Is shown the right side's data in order, and returns how much of it, at least a byte, goes in the next record.
  using Cutter = std::function<std::size_t(std::string_view)>;

  Splice(std::unique_ptr<Connection> left, std::unique_ptr<Connection> right, Callback on_end, Cutter cutter = nullptr);

  // Whether the last data came from the left side, which in HTTP means that it is waiting for a response.
  bool left_sent_last() const { return last_sender_ == left_.get(); }
  Connection& left() { return *left_; }

 private:
  void join(Connection& from, Connection& to);
  void pass_to_left(std::string_view data);

  std::unique_ptr<Connection> left_;
  std::unique_ptr<Connection> right_;
  Callback on_end_;
  Cutter cutter_;
  const Connection* last_sender_ = left_.get();
  bool ending_ = false;
};

// When a connection has more unsent bytes than this, its writer should wait for `on_drained`.
inline constexpr std::size_t kWriteHighWaterMark = 256U << 10U;

}  // namespace podkeeper::api
