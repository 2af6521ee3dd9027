// Pods come and go for a long time, half of them from the directory and half from a ReplicaSet.
#include <fmt/core.h>

#include "tests/bench/bench.h"
#include "tests/support/real_cluster.h"

namespace podkeeper::testing {
namespace {

constexpr int kLifecycles = 50'000;
constexpr int kFromEachSource = 50;
constexpr int kRounds = kLifecycles / (2 * kFromEachSource);
// By then the coordinator holds as many events as it ever will.
constexpr int kWarmUpRounds = kRounds / 5;
constexpr double kFlat = 1.1;

void scale(RealCluster& cluster, int count) {
  must(api::document_of(cluster.send(api::json_request("PATCH", "/apis/apps/v1/namespaces/default/replicasets/set",
                                                       {{"spec", {{"replicas", count}}}}))));
}

void come_and_go(RealCluster& cluster, int round) {
  const RealNode& node = cluster.first();
  const auto name = [&](int number) { return fmt::format("p{}-{}", round, number); };
  write_text(node.path("journal"), "");
  scale(cluster, kFromEachSource);
  for (int number = 0; number < kFromEachSource; ++number) node.write(node.pod(name(number)));
  await("the pods to start", [&] { return node.journal().entries().size() == std::size_t{2} * kFromEachSource; });
  scale(cluster, 0);
  for (int number = 0; number < kFromEachSource; ++number) node.remove(name(number));
  await("the pods to go",
        [&] { return node.leftovers().empty() && JsonView{cluster.get("/api/v1/pods")}["items"].items().empty(); });
}

Figures take_stock(RealCluster& cluster) {
  rest(3s);
  Figures figures;
  for (const auto& [name, pid] :
       {std::pair{"agent", cluster.first().agent().pid()}, std::pair{"coordinator", cluster.coordinator().pid()}}) {
    figures.push_back({fmt::format("{}'s RSS", name), kibibytes({pid}, "Rss") / 1024, "MiB"});
    const std::size_t descriptors = must(list_directory(fmt::format("/proc/{}/fd", pid))).size();
    figures.push_back({fmt::format("{}'s descriptors", name), static_cast<double>(descriptors)});
  }
  figures.push_back({"state on disk", static_cast<double>(measure_tree(cluster.first().state()).bytes) / 1024, "KiB"});
  return figures;
}

}  // namespace

Figures measure_lifecycles() {
  RealCluster cluster{"", kOnDisk};
  cluster.start_coordinator();
  cluster.start_node("a");
  cluster.apply(cluster.pod("set").in_set("ReplicaSet", 0));
  Figures warm;
  for (int round = 1; round <= kRounds; ++round) {
    come_and_go(cluster, round);
    if (round == kWarmUpRounds) warm = take_stock(cluster);
  }
  Figures figures = take_stock(cluster);
  for (std::size_t index = 0; index < figures.size(); ++index) {
    Figure& figure = figures[index];
    const double earlier = warm.at(index).value;
    figure = {figure.what + " after 50,000 pods", figure.value, figure.unit, earlier, "after 10,000", kFlat * earlier};
  }
  return figures;
}

}  // namespace podkeeper::testing
