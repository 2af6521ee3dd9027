// The Asio loop, behind an interface that is quick to compile. Each watch calls back on the loop, never after its
// destruction, and may be destroyed from its own callback.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>

#include "base/time.h"

namespace boost::asio {
class io_context;
}

namespace podkeeper {

using Callback = std::function<void()>;

class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  // Returns after stop().
  void run();
  void stop();
  // May be called from any thread.
  void post(Callback callback);

  boost::asio::io_context& context() { return *context_; }

 private:
  std::unique_ptr<boost::asio::io_context> context_;
};

class Timer {
 public:
  Timer(EventLoop& loop, Callback on_due);
  Timer(const Timer&) = delete;
  ~Timer();

  // Replaces the time set before. Without a time, the timer is cancelled.
  void set(std::optional<Instant> due);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Calls back for as long as the descriptor, which stays the caller's, is ready for one of poll()'s `events`.
class FdWatch {
 public:
  FdWatch(EventLoop& loop, int fd, short events, Callback on_ready);
  FdWatch(const FdWatch&) = delete;
  ~FdWatch();

  void set_events(short events);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

class SignalWatch {
 public:
  SignalWatch(EventLoop& loop, std::initializer_list<int> signals, std::function<void(int)> on_signal);
  SignalWatch(const SignalWatch&) = delete;
  ~SignalWatch();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace podkeeper
