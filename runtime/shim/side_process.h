#pragma once

#include "runtime/protocol/run_status.h"
#include "runtime/shim/crun.h"
#include "runtime/shim/output_pipe.h"
#include "runtime/shim/redactor.h"

namespace podkeeper::runtime {

inline constexpr int kStartErrorCode = 128;

// A hook, a probe or an exec: a process that runs beside a container's main one, and does not outlast it.
class SideProcess {
 public:
  // Without descriptors in `options`, its output is kept for status().
  SideProcess(SpawnOptions options, const Redactor& redactor, Crun* crun = nullptr);
  SideProcess(const SideProcess&) = delete;

  bool running() const { return pid_ != 0; }
  // If so, the status's output is the reason.
  bool failed_to_start() const { return failed_to_start_; }
  const HookStatus& status() const { return status_; }
  // Not closed when it ends: what a hook left running in the background must not get SIGPIPE.
  OutputPipe& output() { return output_; }

  // Readable when advance() has something to do for a command under podkeeper-reaper; or -1.
  int reaper_fd() const { return reaper_.get(); }
  // Reads its output, and the exit code if the reaper has sent it.
  void advance();

  // Without an image there is nothing to do: the command has the caller's terminal itself.
  void note_resize() const;
  void kill() const;
  void child_exited(pid_t pid, int wait_status, bool container_ending);

 private:
  Result<pid_t> start(SpawnOptions options, Crun* crun);
  Result<CrunCall> start_under_reaper(SpawnOptions options, Crun& crun);
  void read_reaper();
  Result<int> outcome(int code) const;

  const Redactor& redactor_;
  pid_t pid_ = 0;                  // 0 once reaped, when the number may be somebody else's.
  std::optional<Spawning> child_;  // Without an image.
  std::optional<CrunCall> call_;   // With one; the pid is then crun's.
  std::string program_;
  UniqueFd reaper_;
  std::optional<int> reaper_result_;  // See kReaperLinkFd.
  bool failed_to_start_ = false;
  OutputPipe output_;
  std::string text_;
  HookStatus status_;
};

}  // namespace podkeeper::runtime
