// The answer to GET /podkeeper/v1/status.
#pragma once

#include "api/maintenance/roll.h"

namespace podkeeper::api {

struct NodeSummary {
  std::string name;
  std::string state;  // Ready, Silent and so on.
  std::string release;
  bool has_coordinator = false;
  bool needs_reboot = false;
  RebootImpact reboot;

  static void fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("state", self.state);
    visit("release", self.release);
    visit("hasCoordinator", self.has_coordinator);
    visit("needsReboot", self.needs_reboot);
    visit("reboot", self.reboot);
  }
};

// A Deployment, a StatefulSet, a DaemonSet, or a ReplicaSet of no Deployment.
struct WorkloadSummary {
  manifests::ObjectKey key;
  std::int64_t wanted = 0;
  std::int64_t available = 0;

  static void fields(auto& self, auto visit) {
    visit("workload", self.key);
    visit("wanted", self.wanted);
    visit("available", self.available);
  }
};

struct ClusterStatus {
  std::vector<NodeSummary> nodes;
  std::vector<WorkloadSummary> workloads;
  std::vector<Finding> problems;
  std::vector<std::string> notes;  // What is under way, and what its operator has chosen.

  static void fields(auto& self, auto visit) {
    visit("nodes", self.nodes);
    visit("workloads", self.workloads);
    visit("problems", self.problems);
    visit("notes", self.notes);
  }
};

}  // namespace podkeeper::api
