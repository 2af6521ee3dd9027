#include <list>

#include "tests/bench/bench.h"
#include "tests/bench/simulated_agent.h"
#include "tests/support/real_cluster.h"

namespace podkeeper::testing {
namespace {

constexpr int kPodsOnANode = 50;
constexpr int kPodsInASet = 100;

struct Cost {
  double seconds;
  double peak_mebibytes;
};

double peak_mebibytes(int pid) {
  const std::string status = must(read_file("/proc/" + std::to_string(pid) + "/status"));
  return static_cast<double>(parse_integer(words(status.substr(status.find("VmHWM:"))).at(1)).value()) / 1024;
}

// From the first set's creation until the coordinator knows every pod to be running.
Cost fill(int nodes) {
  RealCluster cluster{"", kOnDisk};
  cluster.start_coordinator();
  EventLoop loop;
  const api::Endpoint endpoint{cluster.first().state() / "coordinator.sock"};
  int waiting = nodes * kPodsOnANode;
  std::list<SimulatedAgent> agents;
  for (int number = 0; number < nodes; ++number) {
    agents.emplace_back(loop, endpoint, "n" + std::to_string(number),
                        [&](std::size_t /*assigned*/, std::size_t running) {
                          waiting -= static_cast<int>(running);
                          if (waiting == 0) loop.stop();
                        });
  }
  api::HttpClient client{loop, endpoint};
  int sets = waiting / kPodsInASet;
  std::function<void()> create_next = [&] {
    if (sets == 0) return;
    const PodBuilder pod =
        cluster.pod("web" + std::to_string(sets--)).with("resources", "{requests: {cpu: 10m, memory: 16Mi}}");
    client.send(api::json_request("POST", "/apis/apps/v1/namespaces/default/replicasets",
                                  from_yaml(pod.in_set("ReplicaSet", kPodsInASet))),
                60s, [&](const auto& response) {
                  must(api::document_of(response));
                  create_next();
                });
  };
  const Instant began = monotonic_now() + 1s;
  Timer begin{loop, create_next};
  begin.set(began);
  loop.run();
  return {in_seconds(monotonic_now() - began), peak_mebibytes(cluster.coordinator().pid())};
}

Cost median_cost(int nodes, int samples) {
  std::vector<double> seconds;
  double peak = 0;
  for (int sample = 0; sample < samples; ++sample) {
    const Cost cost = fill(nodes);
    seconds.push_back(cost.seconds);
    peak = std::max(peak, cost.peak_mebibytes);
  }
  return {median(seconds), peak};
}

}  // namespace

Figures measure_scale() {
  // A pod may cost half as much again as in the smaller cluster, for larger indexes and the processor's caches.
  constexpr double kLinear = 1.5;
  const Cost tenth = median_cost(20, 5);
  const Cost half = median_cost(100, 3);
  const Cost whole = median_cost(200, 3);
  const char* what = "10,000 pods running on 200 nodes, median";
  return {
      {what, whole.seconds, "s", tenth.seconds, "a tenth of each", kLinear * 10 * tenth.seconds},
      {what, whole.seconds, "s", half.seconds, "half of each", kLinear * 2 * half.seconds},
      {"coordinator's peak RSS with them", whole.peak_mebibytes, "MiB", tenth.peak_mebibytes, "a tenth of each", 300}};
}

}  // namespace podkeeper::testing
