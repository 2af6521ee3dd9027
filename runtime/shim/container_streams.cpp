// The standard streams of a container's main process, which lead to its log and to its attached clients.
#include <fcntl.h>
#include <sys/ioctl.h>

#include <tuple>

#include "runtime/shim/container_run.h"

namespace podkeeper::runtime {
namespace {

// A terminal ends each line with a carriage return too, which the log is better without.
std::string with_plain_line_ends(std::string_view text) {
  std::string plain;
  for (const char letter : text) {
    if (letter == '\n' && plain.ends_with('\r')) plain.pop_back();
    plain += letter;
  }
  return plain;
}

}  // namespace

// Returns the container's ends. Those that are empty stand for /dev/null, or for the terminal that crun makes.
Result<std::array<UniqueFd, 3>> ContainerRun::open_streams(SpawnOptions& options) {
  std::array<UniqueFd, 3> ends;
  if (request_.console) console_ = std::make_unique<Console>(*request_.console);
  options.terminal = request_.console && request_.console->has_terminal;
  if (options.terminal && crun_) return ends;
  if (options.terminal) {
    UniqueFd master{::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)};
    if (!master || ::unlockpt(master.get()) != 0) return os_error("open", "a terminal");
    for (UniqueFd& end : ends) end.reset(::ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
    if (!ends.back()) return os_error("open", "a terminal");
    if (options.identity) std::ignore = ::fchown(ends.front().get(), options.identity->user, -1);
    if (const auto used = use_terminal(std::move(master)); !used) return used.error();
    return ends;
  }
  std::array opened{console_ ? console_->open_input() : UniqueFd{},
                    stdout_.open(std::bind_front(&ContainerRun::take_output, this, Stream::kStdout)),
                    stderr_.open(std::bind_front(&ContainerRun::take_output, this, Stream::kStderr))};
  for (std::size_t fd = 0; fd < ends.size(); ++fd) {
    if (!opened.at(fd)) return opened.at(fd).error();
    ends.at(fd) = std::move(*opened.at(fd));
  }
  return ends;
}

Result<void> ContainerRun::use_terminal(UniqueFd master) {
  UniqueFd reader{::fcntl(master.get(), F_DUPFD_CLOEXEC, 0)};
  if (!reader) return os_error("open", "a terminal");
  stdout_.adopt(std::move(reader), std::bind_front(&ContainerRun::take_output, this, Stream::kStdout));
  console_->set_terminal(std::move(master));
  return {};
}

void ContainerRun::take_output(Stream stream, std::string_view text) {
  if (console_) console_->show(stream, text);
  std::string plain;
  if (request_.console && request_.console->has_terminal) text = plain = with_plain_line_ends(text);
  log_.write(stream, text, wall_now());
  if (request_.message_from_log) redactor_.append(log_tail_, text, kLogMessageBytes);
}

void ContainerRun::advance_streams() {
  if (console_) console_->advance(status_.stop.has_value());
  if (console_ && console_->holds_output()) return;
  for (OutputPipe* pipe : {&stdout_, &stderr_}) pipe->read();
}

bool ContainerRun::attach(const ConsoleRequest& request, MessageSocket& client) {
  if (main_pid_ == 0) return false;
  if (!console_) console_ = std::make_unique<Console>(ConsoleOptions{});
  console_->add_client(std::move(client), request.has_input);
  return true;
}

}  // namespace podkeeper::runtime
