#include "cli/daemons/answer_call.h"

#include <sys/wait.h>

#include <csignal>

#include "agent/cluster/call_relay.h"
#include "base/json_fields.h"
#include "base/os/host.h"
#include "cli/clients/agent_client.h"
#include "cli/clients/usage_meter.h"
#include "cli/commands/commands.h"
#include "cli/daemons/volume_task.h"
#include "cli/output/terminal.h"

namespace podkeeper::cli {
namespace {

void print_called_logs(const AnsweredCall& call) {
  const api::Request& request = call.request;
  Arguments arguments = call.target;
  arguments.follow = request.flag("follow");
  arguments.previous = request.flag("previous");
  arguments.timestamps = request.flag("timestamps");
  arguments.tail = parse_integer(request.parameter("tailLines")).value_or(-1);
  arguments.limit_bytes = parse_integer(request.parameter("limitBytes")).value_or(-1);
  auto since = parse_rfc3339(request.parameter("sinceTime"));
  if (const auto seconds = parse_integer(request.parameter("sinceSeconds")))
    since = wall_now() - clamped_seconds(*seconds);
  if (since) arguments.since = format_rfc3339_nano(*since);
  ::dup2(STDOUT_FILENO, STDERR_FILENO);
  if (const auto outcome = logs(arguments); !outcome) print_failure(outcome.error().message);
}

// A child prints the logs into a pipe, since that blocks. If this process dies, the closed pipe ends it.
Result<void> answer_logs_in_websocket(const AnsweredCall& call) {
  auto pipe = make_pipe();
  if (!pipe) return pipe.error();
  const pid_t child = ::fork();
  if (child < 0) return os_error("create", "a process");
  if (child == 0) {
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) ::dup2(pipe->writer.get(), fd);
    *pipe = {};
    print_called_logs(call);
    ::_exit(flush_output() ? 0 : 1);
  }
  pipe->writer.reset();
  std::signal(SIGPIPE, SIG_IGN);
  {
    EventLoop loop;
    const WebSocketBridge bridge{loop, call.protocol, std::move(pipe->reader), [&] { loop.stop(); }};
    loop.run();
  }
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
  return {};
}

Result<void> answer_upgraded(const AnsweredCall& call) {
  if (call.request.path.ends_with("/log")) return answer_logs_in_websocket(call);
  std::signal(SIGPIPE, SIG_IGN);
  if (call.request.path.ends_with("/portforward")) return answer_port_forward(call);
  answer_exec(call);
  return {};
}

}  // namespace

Outcome answer_call(const Arguments& arguments) {
  const auto given = parse_json(environment_variable(agent::kCallVariable));
  if (!given) return Error{"only an agent runs this command"};
  const auto asked = from_json<api::Call>(*given);
  api::Request request;
  request.set_target(asked.target);
  if (request.path == api::kUsageCall) {
    const auto own = AgentClient::ask(arguments.state, Verb::kPods);
    if (!own) return own.error();
    print(measure_usage(own->pods).text());
    return 0;
  }
  if (request.path == api::kFoldersCall || request.path == api::kSnapshotsCall) {
    std::vector<std::string> paths;
    for (const auto& [name, value] : request.query) {
      if (name == "path") paths.push_back(value);
    }
    print(to_text(request.path == api::kFoldersCall ? to_json(measure_folders(arguments.state, paths))
                                                    : to_json(list_snapshots_here(arguments.state))));
    return 0;
  }
  // A coordinator of release 0.1 names no protocol, and has only one for exec.
  const bool names_protocol = request.query.contains(api::kProtocolParameter);
  const AnsweredCall call{
      {.state = arguments.state, .pod_uid = asked.pod, .container = std::string{request.parameter("container")}},
      request,
      std::string{names_protocol ? request.parameter(api::kProtocolParameter) : api::kChannelsV5}};
  if (request.path.ends_with("/log") && !names_protocol) {
    print_called_logs(call);
    print(api::Call::end_mark(asked.id));
  } else if (const auto answered = answer_upgraded(call); !answered) {
    print(answered.error().message + "\n");
  }
  return 0;
}

}  // namespace podkeeper::cli
