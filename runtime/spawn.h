#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/result.h"
#include "runtime/sandbox_spec.h"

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
  // A container's process dies with its shim, and does not inherit the shim's protection from the OOM killer.
  bool contained = false;
  bool terminal = false;  // Standard input becomes its controlling terminal.
  std::optional<MountView> view;
  std::optional<Identity> identity;
  Privileges privileges;
};

// Starts a program in a new session, with default signal handling. Returns once it is executing.
Result<pid_t> spawn(const SpawnOptions& options);

// As Kubernetes counts: the exit status, or 128 plus the signal.
int exit_code_of(int wait_status);

}  // namespace podkeeper::runtime
