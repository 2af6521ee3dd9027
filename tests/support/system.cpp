#include "tests/support/system.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "base/os/host.h"
#include "runtime/process/spawn.h"

namespace podkeeper::testing {
namespace {

// Read at the start: in a chroot, /proc/self/exe reads differently from a new mount namespace.
const Path kBuildDir = own_executable().parent_path().parent_path();

UniqueFd capture_file() {
  UniqueFd file{::memfd_create("output", MFD_CLOEXEC)};
  ::fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

std::string captured(const UniqueFd& file) { return must(read_file("/proc/self/fd/" + std::to_string(file.get()))); }

}  // namespace

Path build_dir() { return kBuildDir; }

Path source_dir() { return std::filesystem::read_symlink(build_dir() / "source"); }

void write_text(const Path& path, std::string_view text) {
  must(write_all(must(open_file(path, O_WRONLY | O_CREAT | O_TRUNC, 0644)).get(), path, text));
}

void await(const std::string& what, const std::function<bool()>& condition, Duration timeout) {
  const Instant deadline = monotonic_now() + timeout;
  for (Duration pause = 1ms; !condition(); pause = std::min<Duration>(pause * 2, 20ms)) {
    if (monotonic_now() > deadline) throw std::runtime_error{"timed out waiting for " + what};
    std::this_thread::sleep_for(pause);
  }
}

bool is_running(int pid) {
  const auto stat = read_file("/proc/" + std::to_string(pid) + "/stat");
  return stat && stat->at(stat->rfind(')') + 2) != 'Z';
}

bool enter_private_namespaces() {
  ::umask(022);
  if (::unshare(CLONE_NEWNS | CLONE_NEWNET) != 0) return false;
  if (::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) return false;
  for (const char* folder : {"/run", "/var/log"}) {
    if (::mount("tmpfs", folder, "tmpfs", 0, "mode=755") != 0) return false;
  }
  const UniqueFd socket{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  ifreq loopback{};
  std::string_view{"lo"}.copy(loopback.ifr_name, 2);
  loopback.ifr_flags = IFF_UP;
  return ::ioctl(socket.get(), SIOCSIFFLAGS, &loopback) == 0;
}

TempDir::TempDir(const Path& parent) {
  std::string pattern = parent / "podkeeper-test-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) must(Result<void>{os_error("create", pattern)});
  path_ = pattern;
}

TempDir::~TempDir() { std::ignore = remove_tree(path_); }

Process::Process(const Argv& argv, Argv environment, int cgroup)
    : name_{argv.at(0)}, out_{capture_file()}, err_{capture_file()} {
  environment.emplace_back("PATH=/usr/sbin:/usr/bin:/sbin:/bin");
  pid_ = must(runtime::spawn({.argv = argv,
                              .environment = environment,
                              .descriptors = {-1, out_.get(), err_.get()},
                              .cgroup = cgroup,
                              .contained = true}));
}

Process::~Process() {
  if (exit_code_) return;
  signal(SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) const {
  if (!exit_code_) ::kill(pid_, number);
}

bool Process::has_exited() {
  int status = 0;
  if (!exit_code_ && ::waitpid(pid_, &status, WNOHANG) == pid_) exit_code_ = runtime::exit_code_of(status);
  return exit_code_.has_value();
}

int Process::wait(Duration timeout) {
  await(name_ + " to exit", [this] { return has_exited(); }, timeout);
  return exit_code_.value();
}

std::string Process::out() const { return captured(out_); }

std::string Process::err() const { return captured(err_); }

Finished run(const Argv& argv, Argv environment) {
  Process process{argv, std::move(environment)};
  return {process.wait(), process.out(), process.err()};
}

std::string shell(const std::string& script) {
  const Finished finished = run({"bash", "-ec", script});
  if (finished.code != 0) throw std::runtime_error{script + " failed: " + finished.out + finished.err};
  return finished.out;
}

}  // namespace podkeeper::testing
