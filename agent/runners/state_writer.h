#pragma once

#include <deque>
#include <functional>
#include <map>

#include "base/json.h"
#include "base/loop/worker.h"
#include "base/os/files.h"

namespace podkeeper::agent {

// Writes state files durably, off the loop and one at a time. A file that is asked for again before its turn is
// written once, with what is true when the turn comes.
class StateWriter {
 public:
  using Content = std::function<json::value()>;
  using Done = std::function<void(const Result<void>&)>;

  explicit StateWriter(EventLoop& loop) : worker_{loop} {}

  // A later request for the same path replaces both functions. Without `done`, a failure is logged.
  void write(const Path& path, Content content, Done done = nullptr);
  // Moves a request to the head of the queue.
  void hurry(const Path& path);
  // Removes a file or a tree, and drops the writes that were waiting for a place in it.
  void remove(const Path& path);
  bool idle() const { return handed_over_ == 0; }
  Instant last_success() const { return last_success_; }
  void on_idle(Callback callback) { on_idle_ = std::move(callback); }

 private:
  struct Job {
    Content content;  // Null for a removal.
    Done done;
  };

  void hand_over();
  void start_next();

  std::deque<std::string> order_;
  std::map<std::string, Job> jobs_;
  std::size_t handed_over_ = 0;
  Instant last_success_;
  Callback on_idle_;
  Worker worker_;
};

}  // namespace podkeeper::agent
