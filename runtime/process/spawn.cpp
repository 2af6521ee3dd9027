#include "runtime/process/spawn.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/sched.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <tuple>

#include "base/os/host.h"
#include "base/text.h"

namespace podkeeper::runtime {
namespace {

enum class Stage : std::uint8_t { kJoinCgroup, kMounts, kDescriptors, kIdentity, kPrivileges, kWorkingDir, kExec };

struct Failure {
  Stage stage;
  int code;
};

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::string search_path(const SpawnOptions& options) {
  for (const std::string& variable : options.environment) {
    if (variable.starts_with("PATH=")) return variable.substr(5);
  }
  return "";
}

bool is_bare_name(const std::string& program) { return program.find('/') == std::string::npos; }

std::vector<std::string> program_candidates(const SpawnOptions& options) {
  const std::string& program = options.argv.front();
  if (!is_bare_name(program)) return {program};
  std::vector<std::string> candidates;
  const std::string path = search_path(options);
  for (const std::string_view directory : split(path, ':')) {
    if (!directory.empty()) candidates.push_back(std::string{directory} + "/" + program);
  }
  return candidates;
}

bool write_at(int directory, const char* name, std::string_view text) {
  const UniqueFd file{::openat(directory, name, O_WRONLY | O_CLOEXEC)};
  return file && ::write(file.get(), text.data(), text.size()) > 0;
}

// The system calls themselves: the C library's would wait for threads that the child does not have.
bool become(const Identity& identity) {
  return ::prctl(PR_SET_KEEPCAPS, 1) == 0 &&
         ::syscall(SYS_setgroups, identity.groups.size(), identity.groups.data()) == 0 &&
         ::syscall(SYS_setresgid, identity.group, identity.group, identity.group) == 0 &&
         ::syscall(SYS_setresuid, identity.user, identity.user, identity.user) == 0;
}

constexpr unsigned kCapabilityBits = 64;

bool bound_capabilities(std::uint64_t allowed) {
  for (unsigned number = 0; number < kCapabilityBits; ++number) {
    const bool surplus = ((allowed >> number) & 1U) == 0 && ::prctl(PR_CAPBSET_READ, number) == 1;
    if (surplus && ::prctl(PR_CAPBSET_DROP, number) != 0) return false;
  }
  return true;
}

// Root keeps all that it is allowed; another user only the ambient ones.
bool drop_capabilities(const Privileges& privileges) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> halves{};
  if (::syscall(SYS_capget, &header, halves.data()) != 0) return false;
  const bool is_root = ::geteuid() == 0;
  const std::uint64_t kept = is_root ? privileges.capabilities.value_or(~0ULL) : privileges.ambient_capabilities;
  for (const unsigned half : {0U, 1U}) {
    const auto held = halves[half].permitted & static_cast<std::uint32_t>(half == 0 ? kept : kept >> 32U);
    halves[half] = {.effective = held, .permitted = held, .inheritable = is_root ? 0 : held};
  }
  if (::syscall(SYS_capset, &header, halves.data()) != 0) return false;
  for (unsigned number = 0; number < kCapabilityBits; ++number) {
    if (((halves[number / 32].inheritable >> (number % 32)) & 1U) == 0) continue;
    if (::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0) != 0) return false;
  }
  return true;
}

// All that the child needs is allocated beforehand: another thread may hold the allocator's lock during the clone.
class Child {
 public:
  Child(const SpawnOptions& options, int report)
      : options_{options},
        argv_{c_strings(options.argv)},
        environment_{c_strings(options.environment)},
        programs_{program_candidates(options)},
        descriptors_{options.descriptors},
        oom_score_{std::to_string(options.privileges.oom_score_adj)},
        report_{report} {}

  [[noreturn]] void run(bool join_cgroup) {
    if (join_cgroup && !write_at(options_.cgroup, "cgroup.procs", "0")) fail(Stage::kJoinCgroup);
    ::setsid();
    ::umask(022);
    // Without CAP_SYS_RESOURCE the score can only be raised, and stays as it is.
    if (options_.contained) write_at(AT_FDCWD, "/proc/self/oom_score_adj", oom_score_);
    if (options_.view && !options_.view->enter()) fail(Stage::kMounts);
    arrange_descriptors();
    if (options_.terminal && ::ioctl(STDIN_FILENO, TIOCSCTTY, 0) != 0) fail(Stage::kDescriptors);
    drop_privileges();
    // A change of user would have cleared it.
    if (options_.contained) die_with_parent(parent_);
    if (::chdir(options_.working_dir.c_str()) != 0) fail(Stage::kWorkingDir);
    reset_signals();

    int code = ENOENT;
    for (const std::string& program : programs_) {
      ::execve(program.c_str(), argv_.data(), environment_.data());
      if (code == ENOENT && (errno != ENOTDIR || programs_.size() == 1)) code = errno;
    }
    errno = code;
    fail(Stage::kExec);
  }

 private:
  [[noreturn]] void fail(Stage stage) const {
    const Failure failure{stage, errno};
    ::_exit(::write(report_, &failure, sizeof failure) > 0 ? 127 : 126);
  }

  void drop_privileges() const {
    const Privileges& privileges = options_.privileges;
    if (privileges.capabilities && !bound_capabilities(*privileges.capabilities)) fail(Stage::kPrivileges);
    if (options_.identity && !become(*options_.identity)) fail(Stage::kIdentity);
    if ((options_.identity || privileges.capabilities) && !drop_capabilities(privileges)) fail(Stage::kPrivileges);
    if (privileges.no_escalation && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) fail(Stage::kPrivileges);
  }

  void arrange_descriptors() {
    // Each is first moved out of the way, since one's target may be another's source.
    const int count = static_cast<int>(descriptors_.size());
    report_ = ::fcntl(report_, F_DUPFD_CLOEXEC, count);
    for (int& fd : descriptors_)
      fd = ::fcntl(fd >= 0 ? fd : ::open("/dev/null", O_RDWR | O_CLOEXEC), F_DUPFD_CLOEXEC, count);
    for (int target = 0; target < count; ++target) {
      if (::dup2(descriptors_[target], target) < 0) fail(Stage::kDescriptors);
    }
    if (::close_range(count, ~0U, CLOSE_RANGE_CLOEXEC) != 0) fail(Stage::kDescriptors);
  }

  static void reset_signals() {
    // The system call itself, because the C library refuses to reset the two signals that it reserves.
    const std::array<unsigned long, 4> default_action{};
    for (int signal = 1; signal < NSIG; ++signal)
      ::syscall(SYS_rt_sigaction, signal, default_action.data(), nullptr, NSIG / 8);
    sigset_t none{};
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
  }

  const SpawnOptions& options_;
  std::vector<char*> argv_;
  std::vector<char*> environment_;
  std::vector<std::string> programs_;
  std::vector<int> descriptors_;
  std::string oom_score_;
  int report_;
  pid_t parent_ = ::getpid();
};

// As with vfork, the child runs on its parent's memory and stack until it execs. That spares copying the page tables of
// an agent with many pods, and each page afterwards. The C library has no call that also takes a cgroup.
[[gnu::noinline]] pid_t start_in_shared_memory(Child& child, clone_args arguments) {
  long result = -ENOSYS;
  // AddressSanitizer would take the guards that the child leaves on the stack for the parent's own.
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
  arguments.flags |= CLONE_VM | CLONE_VFORK;
  // Inline, since a child that returned from a function would spoil the frame that its parent returns through.
  asm volatile("syscall"
               : "=a"(result)
               : "0"(SYS_clone3), "D"(&arguments), "S"(sizeof arguments)
               : "rcx", "r11", "memory");
#else
  std::ignore = arguments;
#endif
  if (result == 0) child.run(false);
  return static_cast<pid_t>(result);
}

pid_t start(Child& child, const SpawnOptions& options) {
  // Starting in the cgroup avoids a move, which on Linux 6.1 waits some 10 ms for the whole system.
  clone_args arguments{};
  arguments.exit_signal = SIGCHLD;
  const std::uint64_t namespaces = options.has_own_pids ? CLONE_NEWPID : 0;
  arguments.flags = namespaces;
  if (options.cgroup >= 0) {
    arguments.flags |= CLONE_INTO_CGROUP;
    arguments.cgroup = options.cgroup;
  }
  const bool is_trusted = options.is_tool || (!options.contained && !options.identity);
  if (const pid_t pid = is_trusted ? start_in_shared_memory(child, arguments) : -1; pid > 0) return pid;
  auto pid = static_cast<pid_t>(::syscall(SYS_clone3, &arguments, sizeof arguments));
  const bool filtered_by_seccomp = pid < 0 && errno == ENOSYS;
  if (filtered_by_seccomp)
    pid = static_cast<pid_t>(::syscall(SYS_clone, namespaces | SIGCHLD, nullptr, nullptr, nullptr, nullptr));
  if (pid == 0) child.run(filtered_by_seccomp && options.cgroup >= 0);
  return pid;
}

Error explain(const Failure& failure, const std::string& program, const std::string& working_dir,
              const std::string& searched) {
  switch (failure.stage) {
    case Stage::kJoinCgroup: return os_error("join the cgroup of", program, failure.code);
    case Stage::kMounts: return os_error("enter the mount namespace of", program, failure.code);
    case Stage::kIdentity: return os_error("set the user and groups of", program, failure.code);
    case Stage::kPrivileges: return os_error("drop the capabilities of", program, failure.code);
    case Stage::kDescriptors: return os_error("set up the descriptors of", program, failure.code);
    case Stage::kWorkingDir: return os_error("enter working directory", working_dir, failure.code);
    case Stage::kExec: break;
  }
  Error error = os_error("exec", program, failure.code);
  const bool is_there = path_exists(Path{working_dir} / program);
  if (failure.code == ENOENT && !is_there && program.find(' ') != std::string::npos) {
    error.message += " (that is taken as one name; give each argument as an item of the list)";
  } else if (failure.code == ENOENT && is_bare_name(program)) {
    error.message += " (searched PATH=" + searched + ")";
  } else if (failure.code == ENOENT && is_there) {
    error.message += " (the file exists, but its interpreter does not; check its #! line and line ends)";
  }
  return error;
}

bool has_nul(const std::string& text) { return text.find('\0') != std::string::npos; }

}  // namespace

bool MountView::enter() const { return ::setns(mounts, CLONE_NEWNS) == 0 && ::fchdir(root) == 0 && ::chroot(".") == 0; }

Spawning::Spawning(pid_t pid, UniqueFd report, const SpawnOptions& options)
    : pid_{pid},
      report_{std::move(report)},
      program_{options.argv.front()},
      working_dir_{options.working_dir},
      search_path_{search_path(options)} {}

Result<Spawning> Spawning::begin(const SpawnOptions& options) {
  if (options.argv.empty() || options.argv.front().empty()) return Error{"exec: no command was given"};
  if (std::ranges::any_of(options.argv, has_nul) || std::ranges::any_of(options.environment, has_nul) ||
      has_nul(options.working_dir)) {
    return Error{"exec: the command, its environment or its working directory contains a NUL character"};
  }
  auto report = make_pipe();
  if (!report) return report.error();
  Child child{options, report->writer.get()};

  // The child must not run our signal handlers before it has reset them.
  sigset_t all{};
  sigset_t saved{};
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &saved);
  const pid_t pid = start(child, options);
  const int start_errno = errno;
  ::pthread_sigmask(SIG_SETMASK, &saved, nullptr);
  if (pid < 0) return os_error("create a process for", options.argv.front(), start_errno);
  return Spawning{pid, std::move(report->reader), options};
}

bool Spawning::is_over() const {
  pollfd entry{fd(), POLLIN, 0};
  return ::poll(&entry, 1, 0) == 1;
}

Result<void> Spawning::outcome() const {
  Failure failure{};
  if (TEMP_FAILURE_RETRY(::read(fd(), &failure, sizeof failure)) != sizeof failure) return {};
  return explain(failure, program_, working_dir_, search_path_);
}

Result<pid_t> spawn(const SpawnOptions& options) {
  const auto child = Spawning::begin(options);
  if (!child) return child.error();
  const auto executed = child->outcome();
  if (executed) return child->pid();
  TEMP_FAILURE_RETRY(::waitpid(child->pid(), nullptr, 0));
  return executed.error();
}

int exit_code_of(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

}  // namespace podkeeper::runtime
