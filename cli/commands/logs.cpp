#include <poll.h>
#include <sys/inotify.h>

#include <deque>

#include "base/loop/inotify.h"
#include "cli/clients/coordinator_client.h"
#include "cli/clients/pod_query.h"
#include "cli/commands/commands.h"
#include "cli/output/log_lines.h"
#include "cli/output/pod_display.h"

namespace podkeeper::cli {
namespace {

using Progress = runtime::LogReader::Progress;

// A shim that is killed lets go of its lock just after the last event about the file.
constexpr int kRecheckMillis = 1000;

struct Source {
  Path directory;
  int run;
};

Result<Source> find_source(const ContainerChoice& chosen, const agent::Reply& reply, const Arguments& arguments) {
  const agent::PodListing& pod = chosen.pod;
  const std::string name = chosen.name();
  const agent::ContainerState& container = chosen.state();
  const bool waiting = chosen.status()["state"]["waiting"] && !container.running();
  // As in kubectl, between a crash and the restart the previous run is the one that crashed.
  const auto& run = arguments.previous && !waiting ? container.previous : container.current;
  const agent::PodListing* replaced = !run && arguments.previous ? replaced_version(pod, reply.pods) : nullptr;
  for (const agent::ContainerState& old :
       replaced != nullptr ? replaced->containers : std::vector<agent::ContainerState>{}) {
    if (!old.current || old.current->container != name) continue;
    return Source{arguments.state.logs(uid_of(*replaced), name), old.current->run};
  }
  if (!run && arguments.previous)
    return Error{"container " + name + " has not been restarted, so it has no previous run"};
  if (!run) return Error{"container " + name + " has not started" + chosen.why_waiting()};
  if (!run->start_error.empty())
    print_error("Container " + name + " could not start: " + printable(run->start_error) + "\n");
  return Source{arguments.state.logs(uid_of(pod), name), run->run};
}

Outcome print_remote(const ContainerChoice& chosen, const Arguments& arguments) {
  api::Request request = chosen.request_for("log");
  for (const auto& [name, is_set] : {std::pair{"follow", arguments.follow}, std::pair{"previous", arguments.previous},
                                     std::pair{"timestamps", arguments.timestamps}}) {
    if (is_set) request.query.emplace(name, "true");
  }
  if (arguments.tail >= 0) request.query.emplace("tailLines", std::to_string(arguments.tail));
  CoordinatorClient coordinator{arguments.state};
  const auto ended = coordinator.stream(request, [&, sanitize = output_is_terminal()](std::string_view piece) {
    std::vector<std::string> lines;
    for (const std::string_view line : split(piece, '\n'))
      lines.push_back(sanitize ? sanitized(line) : std::string{line});
    print(join(lines, "\n"));
    if (!flush_output()) coordinator.loop().stop();
  });
  return ended ? Outcome{0} : ended.error();
}

Outcome print_from_files(const Source& source, const Arguments& arguments) {
  std::optional<Inotify> changes;
  if (arguments.follow) {
    auto inotify = Inotify::open();
    if (!inotify) return inotify.error();
    if (const auto watch = inotify->add(source.directory, IN_MODIFY | IN_CREATE | IN_CLOSE_WRITE); !watch)
      return watch.error();
    changes = std::move(*inotify);
  }

  const bool sanitize = output_is_terminal();
  bool holding_tail = arguments.tail >= 0;
  std::deque<std::string> tail;
  std::size_t bytes_left = arguments.limit_bytes < 0 ? SIZE_MAX : arguments.limit_bytes;
  const auto emit = [&](std::string_view text) {
    print(text.substr(0, bytes_left));
    bytes_left -= std::min(bytes_left, text.size());
  };
  LogLines lines{source.directory, source.run, [&](const LogLines::Line& line) {
                   if (line.time < arguments.since) return;
                   std::string text = (arguments.timestamps && !line.continues ? line.time + " " : "") +
                                      (sanitize ? sanitized(line.text) : line.text) + (line.complete ? "\n" : "");
                   if (!holding_tail) return emit(text);
                   tail.push_back(std::move(text));
                   if (std::ssize(tail) > arguments.tail) tail.pop_front();
                 }};
  for (std::int64_t missed = 0;;) {
    const Progress progress = lines.read();
    if (std::exchange(missed, lines.missed_files()) != lines.missed_files())
      print_error("Some output was rotated away before it could be read.\n");
    if (bytes_left == 0) return 0;
    if (progress == Progress::kMore) continue;
    lines.flush();
    if (std::exchange(holding_tail, false)) emit(join(tail, ""));
    if (progress == Progress::kEnded || !changes || !flush_output() || bytes_left == 0) return 0;
    // Standard output is polled to notice a closed pipe.
    std::array entries{pollfd{changes->fd(), POLLIN, 0}, pollfd{STDOUT_FILENO, 0, 0}};
    if (::poll(entries.data(), entries.size(), kRecheckMillis) > 0 && entries[1].revents != 0) return 0;
    changes->drain();
  }
}

}  // namespace

Outcome logs(const Arguments& arguments) {
  const auto reply = with_cluster_pods(live_or_recorded_pods(arguments.state), arguments, Detail::kAsOnNode);
  if (!reply) return reply.error();
  const auto chosen = ContainerChoice::find(
      reply->pods, arguments, arguments.operands.size() > 1 ? arguments.operands.back() : arguments.container);
  if (!chosen) {
    if (arguments.pod_uid.empty()) print_error(file_errors(reply->node, Colour::kPlain));
    return chosen.error();
  }
  if (chosen->is_remote()) return print_remote(*chosen, arguments);
  const auto source = find_source(*chosen, *reply, arguments);
  return source ? print_from_files(*source, arguments) : source.error();
}

}  // namespace podkeeper::cli
