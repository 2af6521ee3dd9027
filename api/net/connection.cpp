#include "api/net/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <list>

#include "base/text.h"

namespace podkeeper::api {
namespace {

Transfer plain_outcome(ssize_t count, short awaits) {
  if (count > 0) return {static_cast<std::size_t>(count)};
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return {.awaits = awaits};
  return {.end = count == 0 ? Error{"the connection was closed", ErrorKind::kClosed}
                            : errno_error(std::strerror(errno), errno)};
}

}  // namespace

struct Connection::State : std::enable_shared_from_this<State> {
  State(EventLoop& event_loop, UniqueFd descriptor) : loop{event_loop}, fd{std::move(descriptor)} {}

  bool is_reading() const { return watch && handlers->on_data && !paused && !has_input_ended; }

  void update() {
    if (watch) watch->set_events(static_cast<short>((is_reading() ? read_awaits : 0) | write_awaits));
  }

  void flush() {
    write_awaits = 0;
    while (sent < outgoing.size() && !failure && write_awaits == 0) {
      while (!cuts.empty() && cuts.front() <= sent_in_all) cuts.pop_front();
      const std::string_view rest =
          std::string_view{outgoing}.substr(sent, cuts.empty() ? std::string::npos : cuts.front() - sent_in_all);
      const Transfer moved =
          tls ? tls->write(rest) : plain_outcome(::write(fd.get(), rest.data(), rest.size()), POLLOUT);
      sent += moved.bytes;
      sent_in_all += moved.bytes;
      write_awaits = moved.awaits;
      failure = moved.end;
    }
    if (sent * 2 >= outgoing.size()) outgoing = outgoing.substr(std::exchange(sent, 0));
    if (outgoing.empty() && std::exchange(ends_output, false)) ::shutdown(fd.get(), SHUT_WR);
    // This wakes the loop, which then reports the failure.
    if (failure) write_awaits = POLLOUT;
  }

  void read() {
    // As large as a TLS record, so that none is left half taken where poll() cannot see it.
    std::array<char, 16384> buffer;
    // A few reads at a time, so that one busy connection cannot starve the others.
    for (int turn = 0; turn < 16 && is_reading(); ++turn) {
      const auto current = handlers;
      if (!early.empty()) {
        current->on_data(std::exchange(early, {}));
        continue;
      }
      const Transfer moved = tls ? tls->read(buffer.data(), buffer.size())
                                 : plain_outcome(::read(fd.get(), buffer.data(), buffer.size()), POLLIN);
      read_awaits = moved.awaits != 0 ? moved.awaits : POLLIN;
      has_input_ended = moved.end && moved.end->is(ErrorKind::kClosed) && current->on_input_ended;
      if (has_input_ended) return current->on_input_ended();
      if (moved.end && !failure) failure = moved.end;
      if (moved.bytes == 0) return;
      current->on_data({buffer.data(), moved.bytes});
    }
  }

  void serve() {
    const auto self = shared_from_this();
    read();
    const bool had_backlog = !outgoing.empty();
    if (watch) flush();
    if (!watch) return;
    const auto current = handlers;
    if (failure) {
      watch.reset();
      if (current->on_closed) current->on_closed(*failure);
      return;
    }
    if (had_backlog && outgoing.empty() && current->on_drained) current->on_drained();
    update();
  }

  void serve_soon() {
    loop.post([weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->serve();
    });
  }

  EventLoop& loop;
  UniqueFd fd;
  std::optional<TlsSession> tls;
  std::optional<FdWatch> watch;  // Absent once it has closed.
  std::shared_ptr<const Handlers> handlers = std::make_shared<Handlers>();
  std::string early;
  std::string outgoing;
  std::size_t sent = 0;
  std::uint64_t sent_in_all = 0;
  std::list<std::uint64_t> cuts;  // The values of `sent_in_all` at which a TLS record must end.
  std::optional<Error> failure;
  short read_awaits = POLLIN;
  short write_awaits = 0;
  bool paused = false;
  bool has_input_ended = false;
  bool ends_output = false;
};

Connection::Connection(EventLoop& loop, UniqueFd fd, const TlsContext* tls)
    : state_{std::make_shared<State>(loop, std::move(fd))} {
  ::fcntl(state_->fd.get(), F_SETFL, O_NONBLOCK);
  if (tls != nullptr) state_->tls = tls->begin(state_->fd.get());
  state_->watch.emplace(loop, state_->fd.get(), 0, [state = state_.get()] { state->serve(); });
}

Connection::~Connection() { state_->watch.reset(); }

void Connection::handle(Handlers handlers) {
  state_->handlers = std::make_shared<Handlers>(std::move(handlers));
  pause_reading(false);
}

void Connection::send(std::string_view data) {
  const bool was_idle = state_->outgoing.empty();
  state_->outgoing += data;
  if (was_idle && state_->watch) state_->flush();
  state_->update();
}

void Connection::send_apart(std::string_view data) {
  const auto cut = [this] {
    const std::uint64_t end = state_->sent_in_all + unsent_bytes();
    if (state_->tls && unsent_bytes() > 0 && (state_->cuts.empty() || state_->cuts.back() != end))
      state_->cuts.push_back(end);
  };
  cut();
  send(data);
  cut();
}

void Connection::end_output() {
  state_->ends_output = true;
  send("");
}

std::size_t Connection::unsent_bytes() const { return state_->outgoing.size() - state_->sent; }

void Connection::pause_reading(bool paused) {
  state_->paused = paused;
  state_->update();
  if (!paused && !state_->early.empty()) state_->serve_soon();
}

void Connection::put_back(std::string data) { state_->early = std::move(data); }

std::optional<Peer> Connection::peer() const { return state_->tls ? state_->tls->peer() : std::nullopt; }

std::weak_ptr<const UniqueFd> Connection::socket() const {
  return std::shared_ptr<const UniqueFd>{state_, &state_->fd};
}

Splice::Splice(std::unique_ptr<Connection> left, std::unique_ptr<Connection> right, Callback on_end, Cutter cutter)
    : left_{std::move(left)}, right_{std::move(right)}, on_end_{std::move(on_end)}, cutter_{std::move(cutter)} {
  join(*left_, *right_);
  join(*right_, *left_);
}

void Splice::pass_to_left(std::string_view data) {
  while (!data.empty()) {
    const std::size_t size = cutter_ ? cutter_(data) : data.size();
    left_->send_apart(data.substr(0, size));
    data.remove_prefix(size);
  }
}

void Splice::join(Connection& from, Connection& to) {
  from.handle({.on_data =
                   [this, &from, &to, end = on_end_](std::string_view data) {
                     const bool is_for_left = &to == left_.get();
                     if (is_for_left && ending_) return end();
                     last_sender_ = &from;
                     is_for_left ? pass_to_left(data) : to.send(data);
                     from.pause_reading(to.unsent_bytes() > kWriteHighWaterMark);
                   },
               .on_closed =
                   [this, &to, end = on_end_](const Error&) {
                     if (std::exchange(ending_, true) || to.unsent_bytes() == 0) end();
                   },
               .on_drained = [this, &to, end = on_end_] { ending_ ? end() : to.pause_reading(false); }});
}

}  // namespace podkeeper::api
