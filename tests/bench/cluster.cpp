#include <list>

#include "tests/bench/bench.h"
#include "tests/bench/simulated_agent.h"
#include "tests/support/real_cluster.h"

namespace podkeeper::testing {
namespace {

constexpr int kReplicas = 500;
// What the real control plane, with its rate limits raised, takes on this kind of machine.
constexpr double kRealBindMillis = 6500;

Figures measure_replacement() {
  constexpr int kSamples = 40;
  RealCluster cluster{"", kOnDisk};
  cluster.start_coordinator();
  cluster.start_node("a");
  cluster.apply(cluster.pod("web").in_set("ReplicaSet", 1));
  const RealNode bare{kOnDisk};
  std::vector<double> ours;
  std::vector<double> floors;
  const auto latest_start = [&] {
    const Journal journal = cluster.journal();
    const auto& all = journal.entries();
    return *std::find_if(all.rbegin(), all.rend(), [](const auto& entry) { return entry.event.ends_with(" start"); });
  };
  cluster.first().await_output({"get", "pods"}, "Running");
  for (int sample = 0; sample < kSamples; ++sample) {
    const std::string event = latest_start().event;
    const std::string name{words(event).front()};
    rest(60ms);
    const Instant deleted = monotonic_now();
    must(api::document_of(cluster.send({"DELETE", "/api/v1/namespaces/default/pods/" + name})));
    rest(60ms);
    await("the replacement", [&] { return latest_start().time > deleted; });
    ours.push_back(in_millis(latest_start().time - deleted));
    floors.push_back(start_floor(bare, "floor" + name));
  }
  return {{"delete to the replacement's first instruction, median", median(ours), "ms", median(floors),
           "durable write and spawn", 5 * median(floors)}};
}

Figures measure_coordinator() {
  constexpr int kSamples = 9;
  std::vector<double> ours;
  std::vector<double> floors;
  for (int sample = 0; sample < kSamples; ++sample) {
    RealCluster cluster{"", kOnDisk};
    const Argv version = cluster.first().command({"--version"});
    Instant began = monotonic_now();
    cluster.start_coordinator();
    ours.push_back(in_millis(monotonic_now() - began));
    began = monotonic_now();
    run(version);
    floors.push_back(in_millis(monotonic_now() - began));
  }
  RealCluster cluster{"", kOnDisk};
  cluster.start_coordinator();
  for (const char* name : {"a", "b", "c"}) cluster.start_node(name);
  const Process sleeper{{"sleep", "1000"}};
  rest(10s);
  return {
      {"coordinator's first start to ready, median", median(ours), "ms", median(floors), "podkeeper --version", 200},
      {"idle coordinator RSS, 3 nodes", kibibytes({cluster.coordinator().pid()}, "Rss") / 1024, "MiB",
       kibibytes({sleeper.pid()}, "Rss") / 1024, "sleep(1)", 24}};
}

}  // namespace

json::value set_to_bind(const std::string& name) {
  return from_yaml(PodBuilder{name, {"sleep", "1000"}}
                       .with("env", "[{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")
                       .with("resources", "{requests: {cpu: 10m, memory: 16Mi}}")
                       .in_set("ReplicaSet", kReplicas));
}

double bind_replicas(const std::string& settings) {
  RealCluster cluster{settings, kOnDisk};
  cluster.start_coordinator();
  EventLoop loop;
  const api::Endpoint endpoint{cluster.first().state() / "coordinator.sock"};
  std::size_t bound = 0;
  std::list<SimulatedAgent> agents;
  for (int number = 0; number < kSimulatedNodes; ++number) {
    agents.emplace_back(loop, endpoint, "n" + std::to_string(number), [&](std::size_t count, std::size_t /*running*/) {
      bound += count;
      if (bound == kReplicas) loop.stop();
    });
  }
  const json::value set = set_to_bind("web");
  api::HttpClient client{loop, endpoint};
  Instant began;
  Timer begin{loop, [&] {
                began = monotonic_now();
                client.send(api::json_request("POST", "/apis/apps/v1/namespaces/default/replicasets", set), 10s,
                            [](const auto& response) { must(api::document_of(response)); });
              }};
  begin.set(monotonic_now() + 500ms);
  loop.run();
  return in_millis(monotonic_now() - began);
}

Figures measure_cluster() {
  std::vector<double> binds(5);
  std::ranges::generate(binds, [] { return bind_replicas(""); });
  const RealNode bare{kOnDisk};
  const Instant began = monotonic_now();
  must(write_durably(bare.path("floor"), std::string(std::size_t{kReplicas} * 2048, 'x')));
  Figures figures{{"500 replicas bound, median", median(binds), "ms", in_millis(monotonic_now() - began),
                   "durable write of as much", kRealBindMillis / 10}};
  for (const Figures& more : {measure_replacement(), measure_coordinator()})
    figures.insert(figures.end(), more.begin(), more.end());
  return figures;
}

}  // namespace podkeeper::testing
