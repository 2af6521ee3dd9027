#pragma once

#include <map>
#include <set>
#include <thread>

#include "base/loop/event_loop.h"
#include "base/loop/inotify.h"
#include "cli/output/log_lines.h"

namespace podkeeper::cli {

// Shows a foreground agent's events and its pods' output. It has a thread of its own, so that a stalled terminal
// delays no pod. Destruction prints what is left.
class Console {
 public:
  explicit Console(Inotify inotify);
  Console(const Console&) = delete;
  ~Console();

  void show_event(bool is_warning, std::string message);
  // Does nothing if this run is being shown, or has been.
  void follow(std::string label, Path directory, int run);

 private:
  struct Log {
    int run = -1;
    std::optional<LogLines> lines;
  };

  // True if there is more to read.
  static bool show_some(Log& log);
  void show_changes();

  EventLoop loop_;
  Inotify inotify_;
  FdWatch changes_;
  std::map<int, Log> logs_;  // By watch.
  std::set<int> unread_;
  Timer more_;
  std::thread thread_;
};

}  // namespace podkeeper::cli
