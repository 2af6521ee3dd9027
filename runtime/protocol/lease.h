// The time for which a pod may run without a renewal from its coordinator. Once it is over the pod may be started on
// another node, so here it must be dead.
#pragma once

#include <ctime>

#include "base/time.h"

namespace podkeeper::runtime {

// CLOCK_BOOTTIME, which unlike the monotonic clock goes on while the machine is suspended.
inline Duration time_since_boot() {
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::seconds{time.tv_sec} + Duration{time.tv_nsec};
}

// Its times count from the boot.
struct Lease {
  Duration stop_at{};
  Duration ends_at{};

  bool operator==(const Lease&) const = default;

  static Lease renewed_at(Duration sent, Duration length, Duration grace) {
    return {sent + length - grace, sent + length};
  }
  bool allows_running(Duration now) const { return now < stop_at; }
  // SIGKILL takes a moment.
  Duration kill_at() const { return ends_at - 50ms; }

  static void fields(auto& self, auto visit) {
    visit("stopAt", self.stop_at);
    visit("endsAt", self.ends_at);
  }
};

}  // namespace podkeeper::runtime
