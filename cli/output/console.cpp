#include "cli/output/console.h"

#include <poll.h>
#include <sys/inotify.h>

#include <ctime>

#include <fmt/core.h>

#include "cli/output/terminal.h"

namespace podkeeper::cli {
namespace {

using Progress = runtime::LogReader::Progress;

void print_line(const std::string& text) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  ::localtime_r(&now, &local);
  print(paint(Colour::kFaint, fmt::format("{:02}:{:02}:{:02}", local.tm_hour, local.tm_min, local.tm_sec)) + " " +
        text + "\n");
}

}  // namespace

Console::Console(Inotify inotify)
    : inotify_{std::move(inotify)},
      changes_{loop_, inotify_.fd(), POLLIN, [this] { show_changes(); }},
      more_{loop_, [this] { show_changes(); }},
      thread_{[this] { loop_.run(); }} {}

Console::~Console() {
  loop_.post([this] {
    for (auto& [watch, log] : logs_) {
      while (show_some(log)) {
      }
    }
    loop_.stop();
  });
  thread_.join();
}

void Console::show_event(bool is_warning, std::string message) {
  loop_.post([this, is_warning, message = std::move(message)] {
    // Print a container's last output before its exit event.
    show_changes();
    print_line(paint(is_warning ? Colour::kYellow : Colour::kBold, message));
    flush_output();
  });
}

void Console::follow(std::string label, Path directory, int run) {
  loop_.post([this, label = std::move(label), directory = std::move(directory), run] {
    const auto watch = inotify_.add(directory, IN_MODIFY | IN_CREATE | IN_CLOSE_WRITE);
    if (!watch || logs_[*watch].run >= run) return;
    Log& log = logs_[*watch];
    while (show_some(log)) {
    }
    log.run = run;
    log.lines.emplace(directory, run, [label](const LogLines::Line& line) {
      print_line(paint(Colour::kCyan, label + " |") + " " + sanitized(line.text));
    });
    unread_.insert(*watch);
    show_changes();
  });
}

bool Console::show_some(Log& log) {
  const Progress progress = log.lines ? log.lines->read() : Progress::kEnded;
  if (progress == Progress::kEnded) log.lines.reset();
  return progress == Progress::kMore;
}

void Console::show_changes() {
  for (const Inotify::Event& event : inotify_.drain()) {
    if ((event.mask & IN_IGNORED) != 0) logs_.erase(event.watch);
    unread_.insert(event.watch);
    if ((event.mask & IN_Q_OVERFLOW) == 0) continue;
    for (const auto& [watch, log] : logs_) unread_.insert(watch);
  }
  // Read a chunk of each log in turn, so that a flood starves no other.
  std::erase_if(unread_, [this](int watch) { return !logs_.contains(watch) || !show_some(logs_.at(watch)); });
  if (!unread_.empty()) more_.set(monotonic_now());
  flush_output();
}

}  // namespace podkeeper::cli
