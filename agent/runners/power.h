#pragma once

#include "agent/node/node.h"
#include "agent/settings/mode.h"
#include "base/loop/worker.h"
#include "systemd/logind.h"

namespace podkeeper::agent {

// Turns what logind, systemd, signals and the operator want into the beginning and the end of a node shutdown.
class Power {
 public:
  Power(EventLoop& loop, Node& node, Mode mode, Duration budget, Callback on_change);

  // Whether logind has answered. Until then a shutdown may be under way that the agent does not know of.
  bool is_state_known() const { return is_state_known_; }
  // Acts on what is wanted. Called once the node knows which of its pods are running, and after each change.
  void update(Moment now);

  // Reboots the machine by rebootCommand, or else through logind. The shutdown then begins as any other does.
  void reboot(std::function<void(const Result<void>&)> done);
  void request_shutdown();
  Result<void> cancel_shutdown();

  // Set once the agent should exit; if the node is shutting down for good, that comes first.
  bool wants_exit() const { return wants_exit_; }
  bool is_final() const { return final_cause_.has_value(); }
  // Lets a waiting logind go ahead.
  void release_lock();

  systemd::LockStatus lock_status() const { return logind_ ? logind_->status() : systemd::LockStatus{}; }
  void tick();

 private:
  void on_signal(int signal);
  void exit_after(std::optional<shutdown::Cause> cause);
  void begin(shutdown::Cause cause, Moment now);
  bool has_outlived_its_cause(const shutdown::Report& report) const;

  EventLoop& loop_;
  Node& node_;
  Mode mode_;
  Callback on_change_;
  bool is_state_known_ = false;
  std::optional<bool> logind_preparing_;
  std::optional<shutdown::Cause> final_cause_;
  bool commanded_ = false;
  bool wants_exit_ = false;
  bool extended_stop_timeout_ = false;
  std::string logged_problem_;
  SignalWatch signals_;
  std::optional<systemd::Logind> logind_;
  std::optional<Worker> systemd_query_;
  std::optional<Worker> timeout_query_;
  Worker reboot_command_{loop_};
};

}  // namespace podkeeper::agent
