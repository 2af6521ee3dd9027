#pragma once

#include <list>

#include "agent/lifecycle/probing.h"
#include "agent/settings/node_facts.h"
#include "base/loop/event_loop.h"

namespace podkeeper::agent {

// Carries out probes: those over the network from here, and commands through the pod's shim.
class ProbeRunner {
 public:
  using Done = std::function<void(const ProbeResult&)>;

  explicit ProbeRunner(EventLoop& loop);
  ~ProbeRunner();

  // Calls `done` once, within the probe's timeout, and perhaps before it returns.
  void run(const Pod& pod, const RunProbe& probe, const NodeFacts& node, Done done);

 private:
  struct Attempt;

  EventLoop& loop_;
  std::list<Attempt> attempts_;
};

}  // namespace podkeeper::agent
