// What the node's decisions ask of the world.
#pragma once

#include <variant>

#include "agent/pod/needed_files.h"
#include "agent/pod/pod.h"
#include "runtime/protocol/shim_protocol.h"

namespace podkeeper::agent {

using runtime::StartRequest;
using runtime::StopTimes;

struct RenewLease {};
struct StartContainer {
  std::size_t container;
  StartRequest request;
};
struct StopContainer {
  std::size_t container;
  int run;
  StopTimes times;
  bool run_pre_stop;
  bool unhealthy;
};
// With these two the agent signals a container itself, because its shim is stuck.
struct SignalContainer {
  std::size_t container;
  int pid;
};
struct KillContainer {
  std::size_t container;
};
struct UpdateVolumes {
  runtime::VolumesRequest request;
};
struct UpdateFileOverrides {
  runtime::FileOverridesRequest request;
};
struct AwaitDrain {
  runtime::DrainRequest request;
};
struct RunProbe {
  std::size_t container;
  int run;
  ProbeKind kind;
};
struct SyncVolumes {
  std::vector<Path> folders;
};
struct FetchImage {
  ImageRequest image_request;
};
struct CheckFiles {
  NeededFiles needed;
};
struct SavePod {};
struct LaunchShim {};
struct AdoptShim {};
struct ReleaseShim {};
struct Announce {
  Event event;
};
struct ClearVolumes {
  std::vector<Path> mount_points;  // A shim that was killed may have left them on the host.
  bool with_logs = false;
};
struct ForgetPod {};

struct Action {
  std::string uid;
  // In the order of their urgency, which is the order in which Node::step returns them.
  std::variant<StopContainer, SignalContainer, KillContainer, RenewLease, AwaitDrain, StartContainer, SyncVolumes,
               FetchImage, SavePod, LaunchShim, AdoptShim, ReleaseShim, UpdateVolumes, UpdateFileOverrides, CheckFiles,
               RunProbe, Announce, ClearVolumes, ForgetPod>
      what;
};

using Actions = std::vector<Action>;

}  // namespace podkeeper::agent
