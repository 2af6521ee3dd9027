#pragma once

#include <optional>
#include <vector>

#include "runtime/log_writer.h"
#include "runtime/shim/output_pipe.h"
#include "runtime/shim/process_set.h"
#include "runtime/shim_protocol.h"

struct pollfd;

namespace podkeeper::runtime {

// The processes, pipes and log behind one RunStatus. Construction starts the run.
class ContainerRun {
 public:
  explicit ContainerRun(StartRequest request);
  ContainerRun(const ContainerRun&) = delete;

  const RunStatus& status() const { return status_; }

  void stop(const StopTimes& times, const std::optional<HookCommand>& pre_stop);
  void stop_with_own_grace();
  void child_exited(pid_t pid, int wait_status);

  // Does whatever is due, and returns when it next has something to do unprompted.
  std::optional<Instant> advance();
  void add_poll_entries(std::vector<pollfd>& entries) const;

 private:
  Result<pid_t> start_main_process();
  Result<pid_t> start_hook(const HookCommand& command);
  void clear_descendants();
  std::optional<Instant> enforce_deadlines();
  void note_dropped_output();
  void finish();

  StartRequest request_;
  RunStatus status_;
  ProcessSet processes_;
  LogWriter log_;
  OutputPipe stdout_;
  OutputPipe stderr_;
  OutputPipe hook_output_;
  std::string hook_text_;
  pid_t main_pid_ = 0;  // Both are 0 once reaped, when the number may be somebody else's.
  pid_t hook_pid_ = 0;
  bool descendants_told_ = false;
  Instant next_drop_report_;
};

}  // namespace podkeeper::runtime
