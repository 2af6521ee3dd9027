#include <poll.h>
#include <sys/inotify.h>

#include <deque>

#include "base/inotify.h"
#include "cli/log_lines.h"
#include "cli/pod_query.h"

namespace podkeeper::cli {
namespace {

using Progress = runtime::LogReader::Progress;

// A shim that is killed lets go of its lock just after the last event about the file.
constexpr int kRecheckMillis = 1000;

struct Source {
  Path directory;
  int run;
};

Result<Source> find_source(const Arguments& arguments) {
  const auto reply = live_or_recorded_pods(arguments.state);
  if (!reply) return reply.error();
  const auto chosen = ContainerChoice::find(
      reply->pods, arguments, arguments.operands.size() > 1 ? arguments.operands.back() : arguments.container);
  if (!chosen) return chosen.error();
  const agent::PodListing& pod = chosen->pod;
  const std::string name = chosen->name();
  const agent::ContainerState& container = chosen->state();
  const bool waiting = chosen->status()["state"]["waiting"] && !container.running();
  // As in kubectl, between a crash and the restart the previous run is the one that crashed.
  const auto& run = arguments.previous && !waiting ? container.previous : container.current;
  const agent::PodListing* replaced = !run && arguments.previous ? replaced_version(pod, reply->pods) : nullptr;
  for (const agent::ContainerState& old :
       replaced != nullptr ? replaced->containers : std::vector<agent::ContainerState>{}) {
    if (!old.current || old.current->container != name) continue;
    return Source{arguments.state.logs(JsonView{replaced->document}["metadata"]["uid"].string(), name),
                  old.current->run};
  }
  if (!run && arguments.previous)
    return Error{"container " + name + " has not been restarted, so it has no previous run"};
  if (!run) return Error{"container " + name + " has not started" + chosen->why_waiting()};
  if (!run->start_error.empty())
    print_error("Container " + name + " could not start: " + printable(run->start_error) + "\n");
  return Source{arguments.state.logs(chosen->uid(), name), run->run};
}

}  // namespace

Outcome logs(const Arguments& arguments) {
  const auto source = find_source(arguments);
  if (!source) return source.error();
  std::optional<Inotify> changes;
  if (arguments.follow) {
    auto inotify = Inotify::open();
    if (!inotify) return inotify.error();
    if (const auto watch = inotify->add(source->directory, IN_MODIFY | IN_CREATE | IN_CLOSE_WRITE); !watch)
      return watch.error();
    changes = std::move(*inotify);
  }

  const bool tame = output_is_terminal();
  bool holding_tail = arguments.tail >= 0;
  std::deque<std::string> tail;
  LogLines lines{source->directory, source->run, [&](const LogLines::Line& line) {
                   std::string text = (arguments.timestamps ? line.time + " " : "") +
                                      (tame ? tame_output(line.text) : line.text) + (line.complete ? "\n" : "");
                   if (!holding_tail) return print(text);
                   tail.push_back(std::move(text));
                   if (std::ssize(tail) > arguments.tail) tail.pop_front();
                 }};
  for (std::int64_t missed = 0;;) {
    const Progress progress = lines.read();
    if (std::exchange(missed, lines.missed_files()) != lines.missed_files())
      print_error("Some output was rotated away before it could be read.\n");
    if (progress == Progress::kMore) continue;
    if (!changes) lines.flush();
    if (std::exchange(holding_tail, false)) print(join(tail, ""));
    if (progress == Progress::kEnded || !changes || !flush_output()) return 0;
    pollfd entry{changes->fd(), POLLIN, 0};
    ::poll(&entry, 1, kRecheckMillis);
    changes->drain();
  }
}

}  // namespace podkeeper::cli
