#pragma once

#include <sys/types.h>

#include "base/os/unique_fd.h"
#include "base/result.h"
#include "runtime/protocol/sandbox_spec.h"

namespace podkeeper::runtime {

struct Identity {
  uid_t user = 0;
  gid_t group = 0;
  std::vector<gid_t> groups;
};

// A mount namespace, and the directory in it that is the root.
struct MountView {
  int mounts = -1;
  int root = -1;

  // Safe between a fork and its exec.
  bool enter() const;
};

struct SpawnOptions {
  std::vector<std::string> argv;  // A bare program name is looked up in the PATH of `environment`.
  std::vector<std::string> environment;
  std::string working_dir = "/";
  std::vector<int> descriptors;  // These become 0, 1, 2 and so on; -1 stands for /dev/null. No other is inherited.
  int cgroup = -1;               // The directory of the cgroup to start in.
  // The child dies with the thread that started it, and does not inherit our protection from the OOM killer.
  bool contained = false;
  bool is_tool = false;       // A program of ours to choose, and no part of a pod. Our thread may wait while it starts.
  bool terminal = false;      // Standard input becomes its controlling terminal.
  bool has_own_pids = false;  // It is the first process of a new PID namespace. It cannot also be `contained`.
  std::optional<MountView> view;
  std::optional<Identity> identity;
  Privileges privileges;
};

// A child on its way to executing its program. A CPU limit or a slow disk can make that take seconds.
class Spawning {
 public:
  // Starts a program in a new session, with default signal handling. The caller reaps the child, even if it fails.
  static Result<Spawning> begin(const SpawnOptions& options);

  pid_t pid() const { return pid_; }
  // Readable once outcome() would not block.
  int fd() const { return report_.get(); }
  bool is_over() const;
  // Blocks until the child has executed its program, failed to, or died. It may be called only once.
  Result<void> outcome() const;

 private:
  Spawning(pid_t pid, UniqueFd report, const SpawnOptions& options);

  pid_t pid_;
  UniqueFd report_;
  std::string program_;  // These three are for the message of a failure.
  std::string working_dir_;
  std::string search_path_;
};

// Like Spawning::begin(), but returns only once the program is executing.
Result<pid_t> spawn(const SpawnOptions& options);

// As Kubernetes counts: the exit status, or 128 plus the signal.
int exit_code_of(int wait_status);

}  // namespace podkeeper::runtime
