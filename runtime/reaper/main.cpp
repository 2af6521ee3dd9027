// podkeeper-reaper runs a probe, a hook or an exec inside a container, and adopts the processes that it leaves behind.
// They would otherwise go to the container's PID 1, which may never reap them. It must be in the container's PID
// namespace for that, so it is a static program that needs nothing of the image.
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <vector>

#include "runtime/protocol/reaper_protocol.h"
#include "runtime/reaper/terminal.h"

namespace podkeeper::runtime {
namespace {

// Ends with a null pointer, as exec wants it.
std::vector<char*> read_command() {
  std::vector<char*> argv;
  const off_t size = ::lseek(kReaperCommandFd, 0, SEEK_END);
  void* file = size > 0 ? ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, kReaperCommandFd, 0) : MAP_FAILED;
  char* text = static_cast<char*>(file);
  for (off_t offset = 0; file != MAP_FAILED && offset < size; offset += std::strlen(text + offset) + 1)
    argv.push_back(text + offset);
  argv.push_back(nullptr);
  return argv;
}

// Returns the pid, or a negative outcome for the shim.
pid_t start_command(const std::vector<char*>& argv, Terminal& terminal) {
  posix_spawn_file_actions_t actions{};
  ::posix_spawn_file_actions_init(&actions);
  if (::isatty(STDIN_FILENO) == 1 && !terminal.open(actions)) return kReaperHasNoTerminal;
  sigset_t none{};
  ::sigemptyset(&none);
  posix_spawnattr_t attributes{};
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int failure = ::posix_spawnp(&pid, argv.front(), &actions, &attributes, argv.data(), environ);
  return failure == 0 ? pid : -failure;
}

void send_to_shim(int outcome) { ::send(kReaperLinkFd, &outcome, sizeof outcome, MSG_NOSIGNAL); }

// Returns once the command has ended, and reaps any orphan meanwhile.
int await_command(pid_t command, int exits, Terminal& terminal) {
  int link = kReaperLinkFd;
  while (true) {
    int status = 0;
    for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (pid == command) return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    std::array<pollfd, 4> entries{
        {{exits, POLLIN, 0}, {link, POLLIN, 0}, terminal.input_event(), terminal.output_event()}};
    if (::poll(entries.data(), entries.size(), -1) <= 0) continue;
    terminal.advance();
    if (signalfd_siginfo signal{}; ::read(exits, &signal, sizeof signal) > 0 || entries[1].revents == 0) continue;
    if (char resized = 0; ::recv(link, &resized, 1, 0) == 1) {
      terminal.copy_size();
    } else {
      ::kill(-command, SIGKILL);
      link = -1;
    }
  }
}

int run_reaper() {
  const std::vector<char*> argv = read_command();
  if (argv.front() == nullptr) {
    std::fputs("podkeeper-reaper is started by podkeeper-shim; see podkeeper --help\n", stderr);
    return 2;
  }
  sigset_t signals{};
  ::sigfillset(&signals);
  ::sigprocmask(SIG_SETMASK, &signals, nullptr);
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGCHLD);
  ::prctl(PR_SET_NAME, "podkeeper-reap");
  const int exits = ::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
  const bool is_ready = exits >= 0 && ::prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 &&
                        ::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0;
  Terminal terminal;
  const pid_t command = is_ready ? start_command(argv, terminal) : -errno;
  // Whoever reads the command's output must not have to wait for this process too.
  ::close_range(terminal.is_open() ? STDERR_FILENO + 1 : 0, kReaperCommandFd, 0);
  const int outcome = command < 0 ? command : await_command(command, exits, terminal);
  terminal.finish(kReaperLinkFd);
  send_to_shim(outcome);
  while (::wait(nullptr) > 0) {
  }
  return 0;
}

int hold_namespace() {
  ::prctl(PR_SET_NAME, "pause");
  // The kernel then reaps the orphans that this process adopts.
  std::signal(SIGCHLD, SIG_IGN);
  for (char ignored = 0; ::read(STDIN_FILENO, &ignored, 1) > 0;) {
  }
  return 0;
}

}  // namespace
}  // namespace podkeeper::runtime

int main(int argc, char** argv) {
  const bool is_pause = argc == 2 && std::strcmp(argv[1], podkeeper::runtime::kReaperPauseArgument) == 0;
  return is_pause ? podkeeper::runtime::hold_namespace() : podkeeper::runtime::run_reaper();
}
