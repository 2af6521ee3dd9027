// The helper that an agent starts for a `logs` or `exec` from the coordinator, whose connection is its standard input
// and output.
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <csignal>

#include "agent/cluster/call_relay.h"
#include "api/http/websocket.h"
#include "base/json_fields.h"
#include "base/os/host.h"
#include "cli/clients/exec_streams.h"
#include "cli/clients/pod_query.h"
#include "cli/commands/commands.h"
#include "runtime/client/exec_call.h"

namespace podkeeper::cli {
namespace {

using api::ExecChannel;

Outcome serve_logs(Arguments arguments, const api::Call& call, const api::Request& request) {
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
  print(api::Call::end_mark(call.id));
  return 0;
}

json::value status_for(const runtime::ExecResult& result) {
  if (result.exit_code == 0) return {{"metadata", json::object{}}, {"status", "Success"}};
  if (!result.exit_code)
    return {{"status", "Failure"},
            {"message", result.error.empty() ? "the container is not running" : repair_utf8(result.error)}};
  const std::string code = std::to_string(*result.exit_code);
  const json::value cause{{"reason", "ExitCode"}, {"message", code}};
  return {{"status", "Failure"},
          {"reason", "NonZeroExitCode"},
          {"message", "command terminated with exit code " + code},
          {"details", {{"causes", json::array(1, cause)}}}};
}

class RemoteExec {
 public:
  RemoteExec(const Arguments& arguments, const api::Request& request) : arguments_{arguments}, request_{request} {}

  void run() { loop_.run(); }

 private:
  Result<void> start() {
    const auto pods = live_or_recorded_pods(arguments_.state);
    if (!pods) return pods.error();
    const auto chosen = ContainerChoice::find(pods->pods, arguments_, arguments_.container);
    if (!chosen) return chosen.error();
    runtime::ExecRequest command{.container = chosen->name(), .terminal = request_.flag("tty")};
    for (auto [word, end] = request_.query.equal_range("command"); word != end; ++word)
      command.argv.push_back(word->second);
    auto streams = command.terminal ? open_terminal() : open_pipes();
    if (!streams) return streams.error();
    const auto& [in, out, err] = streams->theirs;
    auto call = runtime::ExecCall::start(loop_, arguments_.state.shim_socket(uid_of(chosen->pod)), command,
                                         {in.get(), out.get(), err.get()},
                                         [this](const runtime::ExecResult& result) { finish(result); });
    if (!call) return call.error();
    call_ = std::move(*call);

    if (request_.flag("stdin")) {
      // If the command stops reading, what is sent to it is dropped.
      input_.emplace(loop_, std::move(streams->input))
          .handle({.on_closed = [this](const Error&) { close_input(); },
                   .on_drained = [this] { input_ends_ ? close_input() : link_.pause_reading(false); }});
    }
    relay(outputs_[0], std::move(streams->output), ExecChannel::kOutput, request_.flag("stdout"));
    relay(outputs_[1], std::move(streams->errors), ExecChannel::kErrors, request_.flag("stderr"));
    return {};
  }

  struct Output {
    UniqueFd fd;
    ExecChannel channel = ExecChannel::kOutput;
    bool is_wanted = false;
    std::optional<FdWatch> watch;
  };

  void relay(Output& output, UniqueFd fd, ExecChannel channel, bool is_wanted) {
    if (!fd) return;
    ::fcntl(fd.get(), F_SETFL, O_NONBLOCK);
    output.fd = std::move(fd);
    output.channel = channel;
    output.is_wanted = is_wanted;
    output.watch.emplace(loop_, output.fd.get(), POLLIN, [this, &output] { forward(output); });
  }

  std::size_t forward(Output& output) {
    if (!output.watch) return 0;
    std::array<char, 65536> buffer;
    const ssize_t count = ::read(output.fd.get(), buffer.data(), buffer.size());
    if (count == 0 || (count < 0 && errno != EAGAIN)) output.watch.reset();
    if (count <= 0) return 0;
    if (output.is_wanted) link_.send(output.channel, {buffer.data(), static_cast<std::size_t>(count)});
    if (output.is_wanted) output.watch->set_events(0);
    return count;
  }

  void resume_outputs() {
    for (Output& output : outputs_) {
      if (output.watch) output.watch->set_events(POLLIN);
    }
  }

  void close_input() {
    input_.reset();
    link_.pause_reading(false);
  }

  void receive(ExecChannel channel, std::string_view data) {
    if (channel == ExecChannel::kResize) {
      const json::value wanted = parse_json(data).value_or({});
      const auto side = [&](const char* name) {
        return static_cast<unsigned short>(JsonView{wanted}[name].integer().value_or(0));
      };
      const winsize size{side("Height"), side("Width"), 0, 0};
      ::ioctl(outputs_[0].fd.get(), TIOCSWINSZ, &size);
      if (call_) call_->note_resize();
    } else if (input_ && channel == ExecChannel::kInput) {
      input_->send(data);
      link_.pause_reading(input_->unsent_bytes() > api::kWriteHighWaterMark);
    } else if (input_ && channel == ExecChannel::kClose) {
      input_ends_ = true;
      if (input_->unsent_bytes() == 0) close_input();
    }
  }

  void finish(const runtime::ExecResult& result) {
    // Bounded, since a background process could write for ever.
    constexpr std::size_t kLargestPipe = 1U << 20U;
    for (Output& output : outputs_) {
      for (std::size_t taken = 0, count = 1; count > 0 && taken < kLargestPipe; taken += count) count = forward(output);
      output.watch.reset();
    }
    close_input();
    link_.send(ExecChannel::kResult, to_text(status_for(result)));
    link_.close();
  }

  const Arguments& arguments_;
  const api::Request& request_;
  EventLoop loop_;
  api::WebSocket link_{loop_,
                       UniqueFd{STDIN_FILENO},
                       "",
                       {[this] {
                          if (const auto started = start(); !started) finish({.error = started.error().message});
                        },
                        [this](ExecChannel channel, std::string_view data) { receive(channel, data); },
                        [this] { resume_outputs(); }, [this](const std::string&) { loop_.stop(); }}};
  std::unique_ptr<runtime::ExecCall> call_;
  std::optional<api::Connection> input_;
  bool input_ends_ = false;
  std::array<Output, 2> outputs_;
};

}  // namespace

Outcome answer_call(const Arguments& arguments) {
  const auto given = parse_json(environment_variable(agent::kCallVariable));
  if (!given) return Error{"only an agent runs this command"};
  const auto call = from_json<api::Call>(*given);
  api::Request request;
  request.set_target(call.target);
  const Arguments target{
      .state = arguments.state, .pod_uid = call.pod, .container = std::string{request.parameter("container")}};
  if (request.path.ends_with("/log")) return serve_logs(target, call, request);
  std::signal(SIGPIPE, SIG_IGN);
  RemoteExec{target, request}.run();
  return 0;
}

}  // namespace podkeeper::cli
