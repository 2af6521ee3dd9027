// The program that test pods run. It appends "NANOSECONDS NAME EVENT PID" to a journal when it starts, for each signal
// that it gets, and when it exits.
//
//   puppet JOURNAL NAME [ignore] [linger=MS] [quit=MS] [exit=CODE] [allocate=MIB]
//
// A signal makes it exit, `linger` later, unless `ignore` is given; SIGUSR2 always does. So does `quit`, by itself.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

namespace {

constexpr long kBillion = 1'000'000'000;
constexpr long kMillion = 1'000'000;
constexpr long kNever = 1'000'000 * kBillion;

long now() {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * kBillion + time.tv_nsec;
}

}  // namespace

int main(int argc, char** argv) {
  const long started = now();
  if (argc < 3) return 2;
  sigset_t signals{};
  ::sigfillset(&signals);
  ::sigdelset(&signals, SIGCHLD);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);

  const auto option = [&](const char* name, long fallback) {
    for (int index = 3; index < argc; ++index) {
      if (std::strncmp(argv[index], name, std::strlen(name)) == 0) return std::atol(argv[index] + std::strlen(name));
    }
    return fallback;
  };
  const auto record = [&](long time, const char* prefix, const char* event) {
    const int journal = ::open(argv[1], O_WRONLY | O_APPEND | O_CREAT, 0644);
    std::array<char, 256> line{};
    const int length =
        std::snprintf(line.data(), line.size(), "%ld %s %s%s %d\n", time, argv[2], prefix, event, ::getpid());
    if (::write(journal, line.data(), length) != length) std::abort();
    ::close(journal);
  };
  record(started, "", "start");
  if (const long mebibytes = option("allocate=", 0); mebibytes > 0) {
    if (::mmap(nullptr, mebibytes << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
      return 3;
  }

  long end = started + option("quit=", kNever / kMillion) * kMillion;
  for (long left = 0; (left = end - now()) > 0;) {
    const timespec timeout{left / kBillion, left % kBillion};
    const int signal = ::sigtimedwait(&signals, nullptr, &timeout);
    if (signal < 0) continue;
    if (signal == SIGUSR2) break;
    record(now(), "SIG", ::sigabbrev_np(signal));
    if (option("ignore", -1) < 0) end = std::min(end, now() + option("linger=", 0) * kMillion);
  }
  record(now(), "", "exit");
  return static_cast<int>(option("exit=", 0));
}
