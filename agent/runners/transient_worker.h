#pragma once

#include <optional>

#include "base/loop/worker.h"

namespace podkeeper::agent {

// A Worker whose thread exists only while it has work, since a thread costs memory.
class TransientWorker {
 public:
  explicit TransientWorker(EventLoop& loop)
      : idle_{loop,
              [this] {
                if (jobs_ == 0) worker_.reset();
              }},
        loop_{loop} {}

  template <class Work, class Done>
  void run(Work work, Done done) {
    if (!worker_) worker_.emplace(loop_);
    ++jobs_;
    worker_->run(std::move(work), [this, done = std::move(done)](const auto& result) {
      if (--jobs_ == 0) idle_.set(Instant{});
      done(result);
    });
  }

 private:
  Timer idle_;
  EventLoop& loop_;
  int jobs_ = 0;
  std::optional<Worker> worker_;
};

}  // namespace podkeeper::agent
