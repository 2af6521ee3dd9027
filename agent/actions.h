// What the node's decisions ask of the world.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "agent/pod.h"

namespace podkeeper::agent {

struct StartContainer {
  std::size_t container;
  int run;
};
struct StopContainer {
  std::size_t container;
  int run;
  runtime::StopTimes times;
  bool run_pre_stop;
};
struct KillContainer {
  std::size_t container;
};
struct SavePod {};
struct LaunchShim {};
struct AdoptShim {};
struct ReleaseShim {};
struct Announce {
  Event event;
};
struct ForgetPod {};

struct Action {
  std::string uid;
  // In the order of their urgency, which is the order in which Node::step returns them.
  std::variant<StopContainer, KillContainer, StartContainer, SavePod, LaunchShim, AdoptShim, ReleaseShim, Announce,
               ForgetPod>
      what;
};

using Actions = std::vector<Action>;

}  // namespace podkeeper::agent
