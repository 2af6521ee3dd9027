#pragma once

#include "base/text.h"
#include "tests/support/real_cluster.h"

namespace podkeeper::testing {

// Plays the machines of a RealCluster, whose rebootCommand only leaves a note. A reboot is the node's shutdown, the end
// of all its processes, and a new agent that sees another boot id.
class StandInMachines {
 public:
  // For the cluster's settings.
  std::string setting() const;
  // Before their agents start.
  void take(RealCluster& cluster, const Argv& nodes);

  // Carries out the reboots that are asked for, until the command has ended. Returns what it has printed.
  Finished serve(Process& command, Duration timeout = 200s);
  // In order, joined by spaces.
  std::string rebooted() const { return join(rebooted_, " "); }
  // What the reboots themselves have taken, from the shutdown's beginning until the new agent answers.
  Duration time_in_reboots() const { return time_in_reboots_; }

  std::function<void(const std::string& node)> power_off = [this](const std::string& node) {
    if (node == "a") cluster_->kill_coordinator();
  };
  // Returns whether the agent is to be started.
  std::function<bool(const std::string& node)> power_on = [this](const std::string& node) {
    if (node == "a") cluster_->start_coordinator();
    return true;
  };

 private:
  void reboot(const std::string& name);

  TempDir notes_;
  RealCluster* cluster_ = nullptr;
  Argv nodes_;
  Argv rebooted_;
  Duration time_in_reboots_{};
};

}  // namespace podkeeper::testing
