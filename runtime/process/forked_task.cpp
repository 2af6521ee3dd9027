#include "runtime/process/forked_task.h"

#include <poll.h>
#include <sys/prctl.h>

#include <array>
#include <climits>
#include <csignal>

#include "base/os/host.h"

namespace podkeeper::runtime {
namespace {

// The first byte of the answer. After a failure, the rest is its message.
constexpr char kTaskDone = '+';
constexpr char kTaskFailed = '-';

[[noreturn]] void run_task(const std::function<Result<void>()>& work, int answer, pid_t shim) {
  die_with_parent(shim);
  ::prctl(PR_SET_NAME, "podkeeper-task");
  // With the shim's sockets open here, no agent could tell that the shim had died.
  ::dup2(answer, STDOUT_FILENO);
  ::close_range(STDERR_FILENO + 1, ~0U, 0);
  const auto done = work();
  const std::string text = done ? std::string{kTaskDone} : kTaskFailed + done.error().message;
  ::_exit(::write(STDOUT_FILENO, text.data(), std::min<std::size_t>(text.size(), PIPE_BUF)) > 0 ? 0 : 1);
}

bool has_answered(int answer) {
  pollfd entry{answer, POLLIN, 0};
  return ::poll(&entry, 1, 0) == 1;
}

}  // namespace

Result<std::unique_ptr<ForkedTask>> ForkedTask::start(const std::function<Result<void>()>& work) {
  auto pipe = make_pipe();
  if (!pipe) return pipe.error();
  const pid_t shim = ::getpid();
  const pid_t pid = ::fork();
  if (pid < 0) return os_error("create", "a helper process");
  if (pid == 0) run_task(work, pipe->writer.get(), shim);
  return std::make_unique<ForkedTask>(pid, std::move(pipe->reader));
}

ForkedTask::~ForkedTask() {
  // While its end of the pipe is open, the pid is still its own.
  if (!has_answered(fd())) ::kill(pid_, SIGKILL);
}

Result<bool> ForkedTask::check() const {
  if (!has_answered(fd())) return false;
  std::array<char, PIPE_BUF> text{};
  const ssize_t count = ::read(fd(), text.data(), text.size());
  if (count <= 0) return Error{"the shim's helper process was killed"};
  if (text.front() == kTaskDone) return true;
  return Error{std::string{text.begin() + 1, text.begin() + count}};
}

}  // namespace podkeeper::runtime
