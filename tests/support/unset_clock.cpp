// With LD_PRELOAD, the wall clock starts in 1970 at each boot, as on a machine that has no battery.
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones.
extern "C" int clock_gettime(clockid_t clock, timespec* now) noexcept {
  return static_cast<int>(::syscall(SYS_clock_gettime, clock == CLOCK_REALTIME ? CLOCK_BOOTTIME : clock, now));
}

extern "C" std::time_t time(std::time_t* copy) noexcept {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  if (copy != nullptr) *copy = now.tv_sec;
  return now.tv_sec;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
