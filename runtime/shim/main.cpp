// podkeeper-shim NAME     the parent of a pod's containers; NAME is only there for `ps` to show
// podkeeper-shim --hold   does nothing until SIGTERM, to keep the pods' unit and its cgroup alive
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>

#include "base/os/unix_socket.h"
#include "base/text.h"
#include "runtime/shim/shim.h"

namespace podkeeper::runtime {
namespace {

// A process that left its container's cgroup or process group is still ours, as an adopted orphan.
void kill_orphans() {
  while (true) {
    const std::string children = read_file("/proc/thread-self/children").value_or("");
    bool killed = false;
    for (const std::string_view word : words(children)) {
      const auto pid = static_cast<pid_t>(parse_integer(word).value_or(0));
      if (pid > 0 && ::kill(pid, SIGKILL) == 0) killed = true;
    }
    // In any order: the first process of a PID namespace ends only once the others in it have been reaped.
    if (!killed || ::wait(nullptr) < 0) return;
  }
}

int run(std::string_view argument) {
  sigset_t signals{};
  ::sigfillset(&signals);
  ::sigprocmask(SIG_SETMASK, &signals, nullptr);
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGTERM);
  if (argument == "--hold") {
    int signal = 0;
    return ::sigwait(&signals, &signal);
  }
  if (!is_listening(kShimListenerFd)) {
    std::fputs("podkeeper-shim is started by the podkeeper agent; see podkeeper --help\n", stderr);
    return 2;
  }
  ::sigaddset(&signals, SIGCHLD);
  UniqueFd signal_fd{::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC)};
  if (!signal_fd || ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) return 1;
  Shim shim{UniqueFd{kShimListenerFd}, std::move(signal_fd)};
  shim.run();
  kill_orphans();
  return 0;
}

}  // namespace
}  // namespace podkeeper::runtime

int main(int argc, char** argv) { return podkeeper::runtime::run(argc > 1 ? argv[1] : ""); }
