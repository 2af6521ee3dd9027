// The agent's socket for the CLI: JSON requests, each answered by one or more JSON replies. It is private to the two,
// which come in one binary.
#pragma once

#include <vector>

#include "agent/directory/file_problem.h"
#include "agent/directory/pending_removal.h"
#include "agent/pod/pod.h"
#include "api/node/network.h"
#include "runtime/protocol/network_protocol.h"
#include "shutdown/report.h"
#include "systemd/logind.h"

namespace podkeeper::agent {

enum class Verb : std::uint8_t {
  kUnknown,
  kStatus,
  kPods,
  kWatchPods,
  kPlanShutdown,
  kStartShutdown,
  kCancelShutdown,
  kRetryImages
};

constexpr std::array<std::string_view, 8> names_of(Verb /*unused*/) {
  return {"unknown", "status", "pods", "watchPods", "planShutdown", "startShutdown", "cancelShutdown", "retryImages"};
}

struct ControlRequest {
  Verb verb = Verb::kUnknown;
  std::vector<ObjectKey> remove_now;  // Pending removals whose wait ends before the verb is answered.

  static void fields(auto& self, auto visit) {
    visit("verb", self.verb);
    visit("removeNow", self.remove_now);
  }
};

struct PodListing {
  json::value document;
  std::string name;  // Without the node's.
  std::string file;
  bool gone = false;
  std::vector<ContainerState> containers;
  std::vector<Event> events;
  std::vector<std::string> cgroups;  // One for each container, or none.

  static void fields(auto& self, auto visit) {
    visit("document", self.document);
    visit("name", self.name);
    visit("file", self.file);
    visit("gone", self.gone);
    visit("containers", self.containers);
    visit("events", self.events);
    visit("cgroups", self.cgroups);
  }
};

struct NodeStatus {
  std::string name;
  std::string cluster_problem;      // Empty while the coordinator is reached.
  bool is_network_pending = false;  // It is wanted, and podkeeper-network has not reported yet.
  std::string network_problem;
  runtime::TunnelStatus tunnel;
  api::Encryption encryption = api::Encryption::kPending;
  std::vector<runtime::ClosedFirewall> firewalls;
  std::string pod_range;       // Empty unless the network is in use.
  bool is_in_cluster = false;  // It has joined one, or has pods from one.
  std::string manifests;
  std::string cgroup_root;
  std::string cgroup_error;
  bool enforces_cpu = false;
  bool enforces_memory = false;
  bool shutting_down = false;
  bool memory_pressure = false;
  bool disk_pressure = false;
  Duration budget{};
  systemd::LockStatus lock;
  std::vector<FileProblem> problems;
  std::vector<PendingRemoval> removals;

  std::size_t files_in_error() const {
    std::set<std::string> files;
    for (const FileProblem& problem : problems) {
      if (problem.diagnostic.severity == manifests::Severity::kError) files.insert(problem.file);
    }
    return files.size();
  }

  static void fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("clusterProblem", self.cluster_problem);
    visit("isNetworkPending", self.is_network_pending);
    visit("networkProblem", self.network_problem);
    visit("tunnel", self.tunnel);
    visit("encryption", self.encryption);
    visit("firewalls", self.firewalls);
    visit("podRange", self.pod_range);
    visit("isInCluster", self.is_in_cluster);
    visit("manifests", self.manifests);
    visit("cgroupRoot", self.cgroup_root);
    visit("cgroupError", self.cgroup_error);
    visit("enforcesCpu", self.enforces_cpu);
    visit("enforcesMemory", self.enforces_memory);
    visit("shuttingDown", self.shutting_down);
    visit("memoryPressure", self.memory_pressure);
    visit("diskPressure", self.disk_pressure);
    visit("budget", self.budget);
    visit("lock", self.lock);
    visit("problems", self.problems);
    visit("removals", self.removals);
  }
};

struct Reply {
  std::string error;
  std::string warning;
  NodeStatus node;
  std::vector<PodListing> pods;
  std::optional<shutdown::Plan> plan;
  std::optional<shutdown::Report> report;
  json::value allocatable;  // With a list of pods: the processors and the memory that they may request.

  static void fields(auto& self, auto visit) {
    visit("error", self.error);
    visit("warning", self.warning);
    visit("node", self.node);
    visit("pods", self.pods);
    visit("plan", self.plan);
    visit("report", self.report);
    visit("allocatable", self.allocatable);
  }
};

PodListing listing_of(const Pod& pod, const std::string& node_name, const std::string& address);

}  // namespace podkeeper::agent
