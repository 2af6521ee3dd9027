#pragma once

#include "runtime/logs/log_writer.h"
#include "runtime/sandbox/sandbox.h"
#include "runtime/shim/console.h"
#include "runtime/shim/launch.h"
#include "runtime/shim/process_set.h"
#include "runtime/shim/side_process.h"

namespace podkeeper::runtime {

// The processes, pipes and log behind one RunStatus. Construction begins its launch.
class ContainerRun {
 public:
  ContainerRun(StartRequest request, std::unique_ptr<Sandbox> sandbox, const Redactor& redactor);
  ContainerRun(const ContainerRun&) = delete;

  const RunStatus& status() const { return status_; }
  std::string take_log_problem() { return log_.take_publishing_problem(); }

  // Null unless the main process is running.
  std::shared_ptr<SideProcess> exec(const ExecRequest& request, const std::vector<UniqueFd>& streams);
  // Takes the client's connection. False, and leaves it, unless the main process is running.
  bool attach(const ConsoleRequest& request, MessageSocket& client);
  void stop(const StopRequest& request);
  void stop_with_own_grace();
  void fence(Duration left) { runtime::fence(status_, monotonic_now(), left); }
  Result<void> set_frozen(bool is_frozen) const {
    return status_.finished_at ? Result<void>{} : processes_.set_frozen(is_frozen);
  }
  // Null once it has finished.
  Sandbox* sandbox() { return sandbox_.get(); }
  void child_exited(pid_t pid, int wait_status);

  // Does whatever is due, and returns when it next has something to do unprompted.
  std::optional<Instant> advance();
  void add_poll_entries(std::vector<pollfd>& entries) const;
  // Unmounting takes the kernel a while, so it is done after the end has been reported.
  void release_sandbox();

 private:
  // The kubelet's limit for a termination message that is taken from the log.
  static constexpr std::size_t kLogMessageBytes = 2048;

  Result<void> begin_launch();
  // These four, and attach(), are in container_streams.cpp.
  Result<std::array<UniqueFd, 3>> open_streams(SpawnOptions& options);
  Result<void> use_terminal(UniqueFd master);
  void take_output(Stream stream, std::string_view text);
  void advance_streams();
  std::optional<Instant> watch_launch();
  void end_launch(const Result<pid_t>& pid);
  void fail_launch(const Error& error);
  Result<void> take_host_account();
  std::shared_ptr<SideProcess> start_hook(const HookCommand& command);
  void record_hooks();
  bool has_children() const;
  void clear_descendants();
  std::optional<Instant> enforce_deadlines();
  void note_dropped_output();
  std::string termination_message() const;
  void finish();

  StartRequest request_;
  const Redactor& redactor_;
  RunStatus status_;
  std::unique_ptr<Sandbox> sandbox_;
  SpawnOptions inside_;  // What every process of the container gets.
  std::optional<Crun> crun_;
  std::optional<Launch> launch_;
  std::optional<HookCommand> delayed_pre_stop_;  // Of a stop that came during the launch.
  ProcessSet processes_;
  LogWriter log_;
  std::string log_tail_;
  OutputPipe stdout_;
  OutputPipe stderr_;
  std::unique_ptr<Console> console_;  // Null until the container has an input, a terminal or a client.
  pid_t main_pid_ = 0;                // 0 once reaped, when the number may be somebody else's.
  std::vector<std::shared_ptr<SideProcess>> side_processes_;
  std::shared_ptr<SideProcess> post_start_;
  std::shared_ptr<SideProcess> pre_stop_;
  bool descendants_signalled_ = false;
  Instant next_drop_report_;
};

}  // namespace podkeeper::runtime
