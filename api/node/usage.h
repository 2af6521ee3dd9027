// What a node measures for `top`, and the form that Kubernetes' metrics API gives it.
#pragma once

#include "base/json.h"
#include "base/time.h"

namespace podkeeper::api {

inline constexpr std::string_view kMetricsGroup = "metrics.k8s.io";
inline constexpr std::string_view kMetricsVersion = "v1beta1";
inline constexpr std::string_view kMetricsApiVersion = "metrics.k8s.io/v1beta1";
inline constexpr std::string_view kMetricsPath = "/apis/metrics.k8s.io/v1beta1";

// The path of a Call that the node answers with a NodeUsage.
inline constexpr const char* kUsageCall = "/usage";
// A node watches its processors for this long, each time that it is asked.
inline constexpr Duration kUsageWindow = 1s;
// In bytes. It is enough for 20,000 containers.
inline constexpr std::size_t kLargestUsageReport = 4U << 20U;

struct Usage {
  std::int64_t cpu = 0;     // In billionths of a core.
  std::int64_t memory = 0;  // The working set, in bytes.

  static void fields(auto& self, auto visit) {
    visit("cpu", self.cpu);
    visit("memory", self.memory);
  }
};

struct ContainerUsage {
  std::string name;
  Usage usage;

  static void fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("usage", self.usage);
  }
};

struct PodUsage {
  std::string uid;                         // As its node knows it.
  std::vector<ContainerUsage> containers;  // Those that ran throughout the window.

  static void fields(auto& self, auto visit) {
    visit("uid", self.uid);
    visit("containers", self.containers);
  }
};

struct NodeUsage {
  Usage machine;
  std::vector<PodUsage> pods;  // After parse(), in the order of their uids.

  // Fails for a report that is too large, is cut short, or has a negative amount.
  static Result<NodeUsage> parse(std::string_view text);
  std::string text() const;

  static void fields(auto& self, auto visit) {
    visit("machine", self.machine);
    visit("pods", self.pods);
  }
};

// A NodeMetrics and a PodMetrics, for the object that was measured. A container that the pod lacks is left out.
json::value node_metrics(JsonView node, Usage usage, WallTime measured);
json::value pod_metrics(JsonView pod, const PodUsage& usage, WallTime measured);

}  // namespace podkeeper::api
