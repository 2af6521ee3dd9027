#include <csignal>

#include "tests/bench/bench.h"
#include "tests/support/real_cluster.h"

namespace podkeeper::testing {
namespace {

// The node that runs the pod shuts down, and is then put back in service, in turn.
Figure measure_next_start(RealCluster& cluster) {
  constexpr int kSamples = 21;
  const RealNode bare{kOnDisk};
  std::vector<double> ours;
  std::vector<double> floors;
  for (int sample = 1; sample <= kSamples; ++sample) {
    cluster.first().await_status("db-0", "Running");
    RealNode& home = cluster[cluster.first().field("db-0", "spec.nodeName")];
    rest(100ms);
    home.output({"shutdown", "start"});
    rest(100ms);
    cluster.first().await_event("db-0 start", sample + 1);
    ours.push_back(1000 * cluster.journal().seconds_between("db-0 exit", "db-0 start"));
    floors.push_back(start_floor(bare, "floor" + std::to_string(sample)));
    home.output({"shutdown", "cancel"});
  }
  return {"exit to first instruction on the next node, worst",
          std::ranges::max(ours),
          "ms",
          median(floors),
          "durable write and spawn",
          100};
}

double time_shutdown(RealNode& node) {
  const Instant began = monotonic_now();
  node.output({"shutdown", "start"});
  const double taken = in_millis(monotonic_now() - began);
  node.output({"shutdown", "cancel"});
  return taken;
}

Figure measure_silent_coordinator(RealCluster& cluster) {
  RealNode& node = cluster["b"];
  node.run_pod(node.pod("own"));
  const double heard = time_shutdown(node);
  node.await_event("own start", 2);
  rest(500ms);
  cluster.coordinator().signal(SIGSTOP);
  return {"a whole shutdown, with the coordinator frozen",
          time_shutdown(node),
          "ms",
          heard,
          "with it answering",
          heard + 1000};
}

}  // namespace

Figures measure_hand_over() {
  RealCluster cluster{"", kOnDisk};
  cluster.start_coordinator();
  for (const char* name : {"b", "c"}) cluster.start_node(name);
  const PodBuilder pod = cluster.pod("db").with("volumeMounts", "[{name: data, mountPath: /run/data}]");
  cluster.apply(with_failover(pod.in_set("StatefulSet", 1, with_claim("shared")), "60s"));
  const Figure move = measure_next_start(cluster);
  return {move, measure_silent_coordinator(cluster)};
}

}  // namespace podkeeper::testing
