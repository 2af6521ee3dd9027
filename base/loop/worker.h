#pragma once

#include <memory>
#include <utility>

#include "base/loop/event_loop.h"

namespace podkeeper {

// A thread for calls that may block, run in the order given. Destruction abandons what is unfinished, so that a
// stalled disk cannot keep the process from exiting; work must therefore own all that it uses.
class Worker {
 public:
  // With a `period`, it waits that long before each job, and runs its jobs over and over.
  explicit Worker(EventLoop& loop, std::optional<Duration> period = std::nullopt);
  Worker(const Worker&) = delete;
  ~Worker();

  // `done` gets the result of `work`, on the loop.
  template <class Work, class Done>
  void run(Work work, Done done) {
    enqueue([work = std::move(work), done = std::move(done)]() mutable -> Callback {
      return [result = work(), done = std::move(done)]() mutable { done(std::move(result)); };
    });
  }

 private:
  struct Queue;
  using Job = std::function<Callback()>;

  void enqueue(Job job);

  std::shared_ptr<Queue> queue_;
  bool has_thread_ = false;  // Not before its first job, which may never come.
};

}  // namespace podkeeper
