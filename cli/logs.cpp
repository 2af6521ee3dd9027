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

Result<std::size_t> choose_container(const std::vector<JsonView>& statuses, std::string_view wanted) {
  std::vector<std::string_view> names;
  names.reserve(statuses.size());
  for (const JsonView status : statuses) names.push_back(status["name"].text());
  if (wanted.empty() && names.size() > 1)
    print_error("Defaulted container " + quote(names.front()) + " out of: " + join(names, ", ") + "\n");
  const auto found = wanted.empty() ? names.begin() : std::ranges::find(names, wanted);
  if (found == names.end()) return Error{"the pod has no container " + quote(wanted) + "; it has " + join(names, ", ")};
  return static_cast<std::size_t>(found - names.begin());
}

Result<Source> find_source(const Arguments& arguments) {
  const auto reply = live_or_recorded_pods(arguments.state);
  if (!reply) return reply.error();
  const PodQuery query{.names = {std::string{split(arguments.operands.front(), '/').back()}},
                       .space = arguments.space,
                       .include_gone = true};
  const auto pods = query.select(reply->pods);
  if (!pods) return pods.error();
  const agent::PodListing& pod = pods->front();
  const JsonView document = pod.document;

  const auto statuses = document["status"]["containerStatuses"].items();
  std::string_view wanted = arguments.operands.size() > 1 ? arguments.operands.back() : arguments.container;
  if (wanted.empty()) wanted = document["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"].text();
  const auto index = choose_container(statuses, wanted);
  if (!index) return index.error();

  const std::string name = statuses[*index]["name"].string();
  const JsonView waiting = statuses[*index]["state"]["waiting"];
  const agent::ContainerState& container = pod.containers.at(*index);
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
  if (!run) {
    return Error{"container " + name +
                 " has not started: " + waiting[waiting["message"] ? "message" : "reason"].string()};
  }
  if (!run->start_error.empty())
    print_error("Container " + name + " could not start: " + printable(run->start_error) + "\n");
  return Source{arguments.state.logs(document["metadata"]["uid"].string(), name), run->run};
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
