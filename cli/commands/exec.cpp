// The command gets its own pipes or terminal, which we relay. With ours, it could type into the user's shell.
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <csignal>
#include <thread>

#include "api/http/websocket.h"
#include "cli/clients/coordinator_client.h"
#include "cli/clients/exec_streams.h"
#include "cli/clients/pod_query.h"
#include "cli/commands/commands.h"
#include "runtime/client/exec_call.h"

namespace podkeeper::cli {
namespace {

winsize window_size() {
  winsize size{};
  if (::ioctl(STDIN_FILENO, TIOCGWINSZ, &size) != 0) ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return size;
}

void copy_window_size(int terminal) {
  const winsize size = window_size();
  ::ioctl(terminal, TIOCSWINSZ, &size);
}

// Passes every key on as it is typed, until destruction.
class RawMode {
 public:
  RawMode() {
    ::tcgetattr(STDIN_FILENO, &saved_);
    termios raw = saved_;
    ::cfmakeraw(&raw);
    ::tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  }
  RawMode(const RawMode&) = delete;
  ~RawMode() { ::tcsetattr(STDIN_FILENO, TCSADRAIN, &saved_); }

 private:
  termios saved_{};
};

// Call after a failed read or write. The loop, or another process, may have made `fd` non-blocking.
bool is_worth_retrying(int fd, short event) {
  pollfd entry{fd, event, 0};
  return errno == EINTR || (errno == EAGAIN && (::poll(&entry, 1, -1) > 0 || errno == EINTR));
}

bool write_whole(int to, std::string_view data) {
  while (!data.empty()) {
    const ssize_t written = ::write(to, data.data(), data.size());
    if (written < 0 && !is_worth_retrying(to, POLLOUT)) return false;
    data.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

// Returns the count of bytes, or 0 once either end has closed.
std::size_t copy_some(int from, int to) {
  std::array<char, 65536> buffer;
  ssize_t count = 0;
  while ((count = ::read(from, buffer.data(), buffer.size())) < 0) {
    if (!is_worth_retrying(from, POLLIN)) return 0;
  }
  return write_whole(to, {buffer.data(), static_cast<std::size_t>(count)}) ? count : 0;
}

// On a thread, since input may be a file, which cannot be watched, and may never end.
void relay_input(UniqueFd to) {
  std::thread{[to = std::move(to)] {
    while (copy_some(STDIN_FILENO, to.get()) > 0) {
    }
  }}.detach();
}

class OutputRelay {
 public:
  OutputRelay(EventLoop& loop, UniqueFd from, int to) : from_{std::move(from)}, to_{to} {
    if (from_) watch_.emplace(loop, from_.get(), POLLIN, [this] { copy(); });
  }

  // Bounded, since a background process could write for ever.
  void drain() {
    constexpr std::size_t kLargestPipe = 1U << 20U;
    for (std::size_t taken = 0, count = 1; count > 0 && taken < kLargestPipe; taken += count) count = copy();
  }

 private:
  std::size_t copy() {
    pollfd entry{from_.get(), POLLIN, 0};
    if (::poll(&entry, 1, 0) <= 0) return 0;
    const std::size_t count = copy_some(from_.get(), to_);
    if (count > 0) return count;
    watch_.reset();
    from_.reset();
    return 0;
  }

  UniqueFd from_;
  int to_;
  std::optional<FdWatch> watch_;
};

// Runs the loop, and returns the signal that interrupted it, or 0. Signals are caught only to restore the terminal:
// otherwise they end this process, and so the command.
int run_session(EventLoop& loop, bool passes_keys, const Callback& on_resize) {
  std::signal(SIGPIPE, SIG_IGN);
  int interruption = 0;
  const SignalWatch resizes{loop, {SIGWINCH}, [&](int /*signal*/) { on_resize(); }};
  std::optional<SignalWatch> interruptions;
  std::optional<RawMode> raw;
  if (passes_keys) {
    interruptions.emplace(loop, std::initializer_list<int>{SIGINT, SIGTERM, SIGHUP}, [&](int signal) {
      interruption = signal;
      loop.stop();
    });
    raw.emplace();
  }
  loop.run();
  return interruption;
}

Outcome exit_status(const runtime::ExecResult& result, const std::string& container, int interruption) {
  if (interruption != 0) return 128 + interruption;
  if (!result.error.empty()) return Error{result.error};
  if (!result.exit_code) return Error{"container " + container + " is not running"};
  if (result.exit_code != 0)
    print_error("command terminated with exit code " + std::to_string(*result.exit_code) + "\n");
  return *result.exit_code;
}

Outcome run_local(const Path& shim_socket, const runtime::ExecRequest& request, bool with_input) {
  auto streams = request.terminal ? open_terminal() : open_pipes();
  if (!streams) return streams.error();
  const int terminal = request.terminal ? streams->output.get() : -1;
  copy_window_size(terminal);

  EventLoop loop;
  runtime::ExecResult result;
  const auto& [in, out, err] = streams->theirs;
  const auto call = runtime::ExecCall::start(loop, shim_socket, request, {in.get(), out.get(), err.get()},
                                             [&](const runtime::ExecResult& ended) {
                                               result = ended;
                                               loop.stop();
                                             });
  if (!call) return call.error();
  streams->theirs = {};

  loop.post([&] { with_input ? relay_input(std::move(streams->input)) : streams->input.reset(); });
  OutputRelay output{loop, std::move(streams->output), STDOUT_FILENO};
  OutputRelay errors{loop, std::move(streams->errors), STDERR_FILENO};
  const int interruption = run_session(loop, request.terminal && with_input, [&] {
    copy_window_size(terminal);
    (*call)->note_resize();
  });
  output.drain();
  errors.drain();
  return exit_status(result, request.container, interruption);
}

runtime::ExecResult result_in(JsonView status) {
  if (status["status"].text() == "Success") return {.exit_code = 0};
  const auto code = parse_integer(status["details"]["causes"].item_with("reason", "ExitCode")["message"].text());
  return code ? runtime::ExecResult{.exit_code = *code} : runtime::ExecResult{.error = status["message"].string()};
}

Outcome run_remote(api::Request request, const runtime::ExecRequest& command, const Arguments& arguments) {
  using api::ExecChannel;
  for (const std::string& word : command.argv) request.query.emplace("command", word);
  request.query.insert({{"stdout", "true"},
                        {"stderr", "true"},
                        {"stdin", arguments.input ? "true" : "false"},
                        {"tty", command.terminal ? "true" : "false"}});
  CoordinatorClient coordinator{arguments.state};
  auto socket = coordinator.open_socket();
  if (!socket) return socket.error();
  auto pipe = make_pipe();
  if (!pipe) return pipe.error();

  EventLoop& loop = coordinator.loop();
  runtime::ExecResult result{.error = "the connection to the pod's node was lost"};
  std::optional<api::WebSocket> link;
  api::Connection input{loop, std::move(pipe->reader)};
  bool is_open = false;
  const auto resize = [&] {
    if (is_open && command.terminal)
      link->send(ExecChannel::kResize, to_text({{"Width", window_size().ws_col}, {"Height", window_size().ws_row}}));
  };
  const auto on_open = [&] {
    is_open = true;
    resize();
    if (!arguments.input) return;
    relay_input(std::move(pipe->writer));
    input.handle({[&](std::string_view data) {
                    link->send(ExecChannel::kInput, data);
                    input.pause_reading(true);
                  },
                  [&](const Error&) { link->send(ExecChannel::kClose, std::string(1, '\0')); }});
  };
  const auto on_message = [&](std::string_view message) {
    const auto channel = static_cast<ExecChannel>(message.front());
    const std::string_view data = message.substr(1);
    if (channel == ExecChannel::kResult) {
      result = result_in(parse_json(data).value_or({}));
    } else if (!write_whole(channel == ExecChannel::kErrors ? STDERR_FILENO : STDOUT_FILENO, data)) {
      loop.stop();
    }
  };
  const auto on_closed = [&](const std::string& refusal) {
    if (!refusal.empty()) result = result_in(parse_json(refusal).value_or({{"message", refusal}}));
    loop.stop();
  };
  link.emplace(loop, std::move(*socket), request.target(), api::kChannelsV5,
               api::WebSocket::Handlers{on_open, on_message, [&] { input.pause_reading(false); }, on_closed});
  const int interruption = run_session(loop, command.terminal && arguments.input, resize);
  return exit_status(result, command.container, interruption);
}

}  // namespace

Outcome exec(const Arguments& arguments) {
  if (arguments.operands.size() < 2) return Error{"give a command, as in `podkeeper exec web -- ls /`"};
  const auto reply = with_cluster_pods(live_or_recorded_pods(arguments.state), arguments, Detail::kAsOnNode);
  if (!reply) return reply.error();
  const auto chosen = ContainerChoice::find(reply->pods, arguments, arguments.container);
  if (!chosen) return chosen.error();
  if (!chosen->is_remote() && !chosen->state().running())
    return Error{"container " + chosen->name() + " is not running" + chosen->why_waiting()};

  const bool can_have_terminal = !arguments.input || ::isatty(STDIN_FILENO) == 1;
  if (arguments.terminal && !can_have_terminal) print_error("Unable to use a TTY: the input is not a terminal.\n");
  const runtime::ExecRequest command{chosen->name(),
                                     {arguments.operands.begin() + 1, arguments.operands.end()},
                                     arguments.terminal && can_have_terminal};
  if (chosen->is_remote()) return run_remote(chosen->request_for("exec"), command, arguments);
  return run_local(arguments.state.shim_socket(uid_of(chosen->pod)), command, arguments.input);
}

}  // namespace podkeeper::cli
