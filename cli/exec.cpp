// The container gets pipes or a terminal of its own, which are relayed: given ours, it could type into the user's
// shell.
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include <array>
#include <csignal>
#include <thread>

#include "cli/pod_query.h"
#include "runtime/exec_call.h"

namespace podkeeper::cli {
namespace {

struct Streams {
  std::array<UniqueFd, 3> theirs;
  UniqueFd input;  // A terminal is both this and the output.
  UniqueFd output;
  UniqueFd errors;
};

Result<Streams> open_pipes() {
  Streams streams;
  const std::array ours{&streams.input, &streams.output, &streams.errors};
  for (std::size_t fd = 0; fd < ours.size(); ++fd) {
    auto pipe = make_pipe();
    if (!pipe) return pipe.error();
    // Opening /dev/stdout is checked against this mode, whichever user the command runs as.
    ::fchmod(pipe->reader.get(), 0666);
    if (fd == STDIN_FILENO) std::swap(pipe->reader, pipe->writer);
    *ours.at(fd) = std::move(pipe->reader);
    streams.theirs.at(fd) = std::move(pipe->writer);
  }
  return streams;
}

Result<Streams> open_terminal() {
  Streams streams{.output = UniqueFd{::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)}};
  if (!streams.output || ::unlockpt(streams.output.get()) != 0) return os_error("open", "a terminal");
  streams.input.reset(::fcntl(streams.output.get(), F_DUPFD_CLOEXEC, 0));
  for (UniqueFd& end : streams.theirs)
    end.reset(::ioctl(streams.output.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!streams.input || !streams.theirs.back()) return os_error("open", "a terminal");
  return streams;
}

void copy_window_size(int terminal) {
  winsize size{};
  if (::ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0 || ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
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

// For after a call that failed. A descriptor may be non-blocking, through the loop or through whoever shares it.
bool is_worth_retrying(int fd, short event) {
  pollfd entry{fd, event, 0};
  return errno == EINTR || (errno == EAGAIN && (::poll(&entry, 1, -1) > 0 || errno == EINTR));
}

// Returns the count of bytes, or 0 once either end has closed.
std::size_t copy_some(int from, int to) {
  std::array<char, 65536> buffer;
  ssize_t count = 0;
  while ((count = ::read(from, buffer.data(), buffer.size())) < 0) {
    if (!is_worth_retrying(from, POLLIN)) return 0;
  }
  for (ssize_t sent = 0; sent < count;) {
    const ssize_t written = ::write(to, buffer.data() + sent, count - sent);
    if (written < 0 && !is_worth_retrying(to, POLLOUT)) return 0;
    sent += std::max<ssize_t>(written, 0);
  }
  return count;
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

  // What it left running in the background could write for ever.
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

Outcome run_in(const Path& shim_socket, const runtime::ExecRequest& request, bool with_input) {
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

  std::signal(SIGPIPE, SIG_IGN);
  int interruption = 0;
  const SignalWatch resizes{loop, {SIGWINCH}, [&](int /*signal*/) { copy_window_size(terminal); }};
  std::optional<SignalWatch> interruptions;
  std::optional<RawMode> raw;
  // With no terminal to put back, a signal may simply end this process, and the shim then ends the command.
  if (request.terminal && with_input) {
    interruptions.emplace(loop, std::initializer_list<int>{SIGINT, SIGTERM, SIGHUP}, [&](int signal) {
      interruption = signal;
      loop.stop();
    });
    raw.emplace();
  }
  with_input ? relay_input(std::move(streams->input)) : streams->input.reset();
  OutputRelay output{loop, std::move(streams->output), STDOUT_FILENO};
  OutputRelay errors{loop, std::move(streams->errors), STDERR_FILENO};
  loop.run();
  output.drain();
  errors.drain();
  raw.reset();

  if (interruption != 0) return 128 + interruption;
  if (!result.error.empty()) return Error{result.error};
  if (!result.exit_code) return Error{"container " + request.container + " has ended"};
  if (result.exit_code != 0)
    print_error("command terminated with exit code " + std::to_string(*result.exit_code) + "\n");
  return *result.exit_code;
}

}  // namespace

Outcome exec(const Arguments& arguments) {
  if (arguments.operands.size() < 2) return Error{"give a command, as in `podkeeper exec web -- ls /`"};
  const auto reply = live_or_recorded_pods(arguments.state);
  if (!reply) return reply.error();
  const auto chosen = ContainerChoice::find(reply->pods, arguments, arguments.container);
  if (!chosen) return chosen.error();
  if (!chosen->state().running())
    return Error{"container " + chosen->name() + " is not running" + chosen->why_waiting()};

  const bool can_have_terminal = !arguments.input || ::isatty(STDIN_FILENO) == 1;
  if (arguments.terminal && !can_have_terminal) print_error("Unable to use a TTY: the input is not a terminal.\n");
  return run_in(arguments.state.shim_socket(chosen->uid()),
                {chosen->name(),
                 {arguments.operands.begin() + 1, arguments.operands.end()},
                 arguments.terminal && can_have_terminal},
                arguments.input);
}

}  // namespace podkeeper::cli
