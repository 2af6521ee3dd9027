#pragma once

#include <deque>

#include "api/http/http_server.h"
#include "base/loop/worker.h"

namespace podkeeper::coordinator {

// Makes large answers on a thread of its own, so that the loop goes on serving, and renewing its lease, meanwhile.
class Renderer {
 public:
  using Done = std::function<void(api::Response)>;

  explicit Renderer(EventLoop& loop) : worker_{loop} {}

  // `render` must own all that it reads. `done` is kept on the loop, and so may hold an Exchange.
  void run(std::function<api::Response()> render, Done done) {
    waiting_.push_back(std::move(done));
    worker_.run(std::move(render), [this](api::Response response) {
      const Done next = std::move(waiting_.front());
      waiting_.pop_front();
      next(std::move(response));
    });
  }

 private:
  std::deque<Done> waiting_;
  Worker worker_;
};

}  // namespace podkeeper::coordinator
