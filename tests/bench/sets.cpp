// What one large set costs the coordinator, beside one of a tenth of its size.
#include <list>

#include <fmt/core.h>

#include "api/kube/paths.h"
#include "tests/bench/bench.h"
#include "tests/bench/simulated_agent.h"
#include "tests/support/real_cluster.h"

namespace podkeeper::testing {
namespace {

constexpr int kNodesForASet = 20;

struct SetCosts {
  double making;  // In milliseconds of processor time, as is the other.
  double deleting;
};

SetCosts cost_of_set(const std::string& kind, int replicas, const std::string& spec) {
  RealCluster cluster{"", kOnDisk};
  cluster.start_coordinator();
  EventLoop loop;
  int unreported = 0;
  std::list<SimulatedAgent> agents;
  for (int number = 0; number < kNodesForASet; ++number) {
    agents.emplace_back(loop, api::Endpoint{cluster.first().state() / "coordinator.sock"}, "n" + std::to_string(number),
                        [&](std::size_t /*assigned*/, std::size_t reported) {
                          unreported -= static_cast<int>(reported);
                          if (reported > 0 && unreported == 0) loop.stop();
                        });
  }
  // Until each pod's start, or each one's end, has been reported.
  const auto cost_of = [&](const api::Request& request) {
    Duration before{};
    unreported = replicas;
    Timer begin{loop, [&] {
                  before = cpu_time(cluster.coordinator().pid());
                  must(api::document_of(cluster.send(request)));
                }};
    begin.set(monotonic_now() + 500ms);
    loop.run();
    return in_millis(cpu_time(cluster.coordinator().pid()) - before);
  };
  const double making = cost_of(api::json_request("POST", api::object_path({kind, "default", ""}),
                                                  from_yaml(cluster.pod("set").in_set(kind, replicas, spec))));
  return {making, cost_of({.method = "DELETE", .path = api::object_path({kind, "default", "set"})})};
}

}  // namespace

Figures measure_sets() {
  // A pod may cost half as much again as in the smaller set, for larger indexes and the processor's caches.
  constexpr double kMostGrowth = 15;
  Figures figures;
  for (const auto& [title, kind, replicas, spec] :
       {std::tuple{"a ReplicaSet", "ReplicaSet", 2000, "{}"},
        std::tuple{"a Parallel StatefulSet", "StatefulSet", 2000, "{podManagementPolicy: Parallel}"},
        std::tuple{"an ordered StatefulSet", "StatefulSet", 200, "{}"},
        std::tuple{"an ordered StatefulSet", "StatefulSet", 600, "{}"}}) {
    const SetCosts tenth = cost_of_set(kind, replicas / 10, spec);
    const SetCosts whole = cost_of_set(kind, replicas, spec);
    for (const auto& [verb, cost] :
         {std::pair{"making", &SetCosts::making}, std::pair{"deleting", &SetCosts::deleting}})
      figures.push_back({fmt::format("{} {} of {}, CPU", verb, title, replicas), whole.*cost, "ms", tenth.*cost,
                         "a tenth", kMostGrowth * tenth.*cost});
  }
  return figures;
}

}  // namespace podkeeper::testing
