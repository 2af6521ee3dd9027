#include "base/loop/worker.h"

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <thread>

namespace podkeeper {

struct Worker::Queue {
  Queue(EventLoop& owner, std::optional<Duration> every) : loop{owner}, period{every} {}

  static void serve(const std::shared_ptr<Queue>& queue) {
    sigset_t all{};
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);

    std::unique_lock lock{queue->mutex};
    while (true) {
      queue->changed.wait(lock, [&] { return queue->abandoned || !queue->jobs.empty(); });
      if (queue->period) queue->changed.wait_for(lock, *queue->period, [&] { return queue->abandoned; });
      if (queue->abandoned) return;
      const Job job = std::move(queue->jobs.front());
      queue->jobs.pop_front();
      if (queue->period) queue->jobs.push_back(job);
      lock.unlock();
      Callback done = job();
      lock.lock();
      if (queue->abandoned) return;
      queue->loop.post([queue, done = std::move(done)] {
        if (!queue->abandoned) done();
      });
    }
  }

  EventLoop& loop;
  std::optional<Duration> period;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Job> jobs;
  bool abandoned = false;
};

Worker::Worker(EventLoop& loop, std::optional<Duration> period) : queue_{std::make_shared<Queue>(loop, period)} {}

Worker::~Worker() {
  const std::lock_guard lock{queue_->mutex};
  queue_->abandoned = true;
  queue_->changed.notify_one();
}

void Worker::enqueue(Job job) {
  if (!std::exchange(has_thread_, true)) std::thread{&Queue::serve, queue_}.detach();
  {
    const std::lock_guard lock{queue_->mutex};
    queue_->jobs.push_back(std::move(job));
  }
  queue_->changed.notify_one();
}

}  // namespace podkeeper
