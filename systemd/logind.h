#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/os/unique_fd.h"
#include "systemd/system_bus.h"

namespace podkeeper::systemd {

struct LockStatus {
  bool held = false;
  std::string problem;  // Empty when a shutdown would wait for the whole budget.

  bool operator==(const LockStatus&) const = default;

  static void fields(auto& self, auto visit) {
    visit("held", self.held);
    visit("problem", self.problem);
  }
};

// Holds a lock that delays shutdown, through whatever happens to logind, the bus and this process.
class Logind {
 public:
  struct Options {
    Duration budget;
    bool may_raise_limit;
    // Whether a shutdown is being prepared: on each change, and each time that we connect to logind.
    std::function<void(bool)> on_preparing;
    // First called once it is known whether logind can be reached, and after on_preparing if it can.
    Callback on_status;
  };

  Logind(EventLoop& loop, Options options);

  // Lets a shutdown go ahead. If logind calls it off, a new lock is taken.
  void release();
  // Tries again whatever has failed.
  void retry();
  // Asks for a reboot, unless another program holds a lock that blocks it, as a package manager does.
  void reboot(const std::function<void(const Result<void>&)>& done);

  LockStatus status() const;

 private:
  void subscribe();
  void lock_and_query();
  void take_lock();
  void preparing_changed(bool preparing);
  void read_limit();
  void raise_limit(Duration wanted);
  std::string explain_low_limit() const;

  Options options_;
  UniqueFd lock_;
  bool preparing_ = false;
  bool asking_ = false;
  std::string lock_error_ = "logind has not answered yet";
  std::optional<Duration> limit_;
  bool raised_ = false;
  std::string raise_error_;
  std::optional<Duration> reread_delay_;  // Set while logind is expected to be reloading.
  Timer reread_;
  SystemBus bus_;
};

}  // namespace podkeeper::systemd
