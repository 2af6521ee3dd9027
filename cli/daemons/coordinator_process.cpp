// Starts the coordinator's program: in place of this one, or as a child of `podkeeper run`.
#include "cli/daemons/coordinator_process.h"

#include <sys/wait.h>
#include <sysexits.h>

#include <csignal>

#include "agent/startup.h"
#include "base/os/host.h"
#include "base/os/log.h"
#include "runtime/process/spawn.h"

namespace podkeeper::cli {
namespace {

constexpr Duration kRestartDelay = 500ms;
constexpr Duration kExitTimeout = 2s;

Outcome exec_coordinator(const char* job, const Arguments& arguments, const std::string& operand) {
  const auto program = agent::find_program("podkeeper-coordinator");
  if (!program) return program.error();
  ::execl(program->c_str(), program->c_str(), job, arguments.state.root.c_str(), arguments.config.c_str(),
          arguments.etcd.c_str(), operand.c_str(), nullptr);
  return os_error("exec", *program);
}

}  // namespace

Outcome run_coordinator(const Arguments& arguments) {
  return exec_coordinator(arguments.is_child ? "child" : "service", arguments, arguments.listen);
}

Outcome backup(const Arguments& arguments) { return exec_coordinator("backup", arguments, arguments.operands.at(0)); }

Outcome restore(const Arguments& arguments) { return exec_coordinator("restore", arguments, arguments.operands.at(0)); }

LocalCoordinator::LocalCoordinator(const Arguments& arguments) {
  const Path config = std::filesystem::absolute(arguments.config);
  const std::vector<std::string> argv{own_executable(),     "coordinator", "--child", "--state-dir",
                                      arguments.state.root, "--config",    config};
  thread_ = std::thread{[this, argv] { supervise(argv); }};
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [this] { return has_tried_; });
}

LocalCoordinator::~LocalCoordinator() {
  {
    std::unique_lock lock{mutex_};
    is_ending_ = true;
    changed_.notify_all();
    if (child_ != 0) ::kill(child_, SIGTERM);
    // SIGKILL is safe: every acknowledged write is on disk.
    if (!changed_.wait_for(lock, kExitTimeout, [this] { return child_ == 0; })) ::kill(child_, SIGKILL);
  }
  thread_.join();
}

Result<pid_t> LocalCoordinator::start(const std::vector<std::string>& argv, int output) {
  const std::scoped_lock lock{mutex_};
  if (is_ending_) return Error{"the coordinator is no longer needed"};
  auto child = runtime::spawn({.argv = argv, .descriptors = {-1, output, STDERR_FILENO}, .contained = true});
  child_ = child.value_or(0);
  return child;
}

// Returns whether to restart the child.
bool LocalCoordinator::run_once(const std::vector<std::string>& argv) {
  auto pipe = make_pipe();
  const auto child = pipe ? start(argv, pipe->writer.get()) : pipe.error();
  if (!child) {
    log::warn(child.error().message);
    return false;
  }
  pipe->writer.reset();
  // The child closes its output when it is ready, or exits.
  const bool was_ready = !read_all(pipe->reader.get(), "the coordinator's output").value_or("").empty();
  note_tried();
  // Reap only under the lock, so that a reused pid is never signalled.
  siginfo_t info{};
  while (::waitid(P_PID, *child, &info, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
  }
  const std::scoped_lock lock{mutex_};
  ::waitpid(std::exchange(child_, 0), nullptr, 0);
  return was_ready && (info.si_code != CLD_EXITED || info.si_status != EX_CONFIG);
}

void LocalCoordinator::note_tried() {
  const std::scoped_lock lock{mutex_};
  has_tried_ = true;
  changed_.notify_all();
}

void LocalCoordinator::supervise(const std::vector<std::string>& argv) {
  while (run_once(argv)) {
    std::unique_lock lock{mutex_};
    if (changed_.wait_for(lock, kRestartDelay, [this] { return is_ending_; })) break;
    log::warn("the coordinator has died, and is started again");
  }
  note_tried();
}

}  // namespace podkeeper::cli
