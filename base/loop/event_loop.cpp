#include "base/loop/event_loop.h"

#include <poll.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

namespace podkeeper {

namespace asio = boost::asio;
using boost::system::error_code;

EventLoop::EventLoop() : context_{std::make_unique<asio::io_context>(1)} {}

EventLoop::~EventLoop() = default;

void EventLoop::run() {
  auto keep_running = asio::make_work_guard(*context_);
  context_->run();
  // Releasing the work guard stops the context again.
  keep_running.reset();
  context_->restart();
}

void EventLoop::stop() { context_->stop(); }

void EventLoop::post(Callback callback) { asio::post(*context_, std::move(callback)); }

struct Timer::State {
  asio::steady_timer timer;
  Callback on_due;
  std::optional<Instant> due;
};

Timer::Timer(EventLoop& loop, Callback on_due)
    : state_{std::make_shared<State>(State{asio::steady_timer{loop.context()}, std::move(on_due), std::nullopt})} {}

Timer::~Timer() = default;

void Timer::set(std::optional<Instant> due) {
  if (due == state_->due) return;
  state_->due = due;
  // Asio leaves the kernel's timer set after a cancel, which would wake an idle loop; a later time resets it.
  state_->timer.expires_at(due.value_or(monotonic_now() + kLongestPeriod));
  state_->timer.async_wait([weak = std::weak_ptr{state_}, due](error_code error) {
    const auto state = weak.lock();
    if (error || !state || !due || state->due != due) return;
    state->due.reset();
    state->on_due();
  });
}

struct FdWatch::State : std::enable_shared_from_this<State> {
  using Descriptor = asio::posix::stream_descriptor;

  State(EventLoop& loop, int fd, Callback callback) : descriptor{loop.context(), fd}, on_ready{std::move(callback)} {}

  void arm() {
    arm(POLLIN, Descriptor::wait_read);
    arm(POLLOUT, Descriptor::wait_write);
    arm(POLLPRI, Descriptor::wait_error);
  }

  void arm(int event, Descriptor::wait_type type) {
    if ((wanted & event) == 0 || (armed & event) != 0) return;
    armed |= event;
    descriptor.async_wait(type, [self = shared_from_this(), event](error_code error) {
      self->armed &= ~event;
      if (error || (self->wanted & event) == 0) return;
      self->on_ready();
      self->arm();
    });
  }

  Descriptor descriptor;
  Callback on_ready;
  int wanted = 0;
  int armed = 0;
};

FdWatch::FdWatch(EventLoop& loop, int fd, short events, Callback on_ready)
    : state_{std::make_shared<State>(loop, fd, std::move(on_ready))} {
  set_events(events);
}

FdWatch::~FdWatch() {
  state_->wanted = 0;
  state_->descriptor.release();
}

void FdWatch::set_events(short events) {
  state_->wanted = events;
  state_->arm();
}

struct SignalWatch::State : std::enable_shared_from_this<State> {
  State(EventLoop& loop, std::function<void(int)> callback) : signals{loop.context()}, on_signal{std::move(callback)} {}

  void arm() {
    signals.async_wait([weak = weak_from_this()](error_code error, int signal) {
      const auto self = weak.lock();
      if (error || !self) return;
      self->arm();
      self->on_signal(signal);
    });
  }

  asio::signal_set signals;
  std::function<void(int)> on_signal;
};

SignalWatch::SignalWatch(EventLoop& loop, std::initializer_list<int> signals, std::function<void(int)> on_signal)
    : state_{std::make_shared<State>(loop, std::move(on_signal))} {
  for (const int signal : signals) state_->signals.add(signal);
  state_->arm();
}

SignalWatch::~SignalWatch() = default;

}  // namespace podkeeper
