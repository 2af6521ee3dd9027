#include "base/text.h"
#include "tests/bench/bench.h"

namespace podkeeper::testing {
namespace {

constexpr int kIdlePods = 100;

// Each time that a thread goes back to sleep.
double wake_ups(const std::vector<int>& pids) {
  std::string files;
  for (const int pid : pids) files += " /proc/" + std::to_string(pid) + "/task/*/status";
  return std::stod(shell("awk '/^voluntary_ctxt_switches/ {sum += $2} END {print sum}'" + files));
}

}  // namespace

Figures measure_idle() {
  RealNode node{kOnDisk};
  node.start_agent();
  const Process sleeper{{"sleep", "1000"}};
  rest(1s);
  const std::vector agent{node.agent().pid()};
  const double idle_rss = kibibytes(agent, "Rss");
  const double idle_pss = kibibytes(agent, "Pss");

  for (int number = 0; number < kIdlePods; ++number) node.write(node.pod("p" + std::to_string(number)));
  await("the pods", [&] { return node.journal().entries().size() == kIdlePods; });
  rest(2s);
  std::vector<int> ours = node.shim_pids();
  ours.push_back(agent.front());
  std::vector<int> puppets;
  const Journal journal = node.journal();
  for (const Journal::Entry& entry : journal.entries()) puppets.push_back(entry.pid);
  const double floor_rss = kibibytes({sleeper.pid()}, "Rss") / 1024;
  Figures figures{{"idle agent RSS, no pod", idle_rss / 1024, "MiB", floor_rss, "sleep(1)", 12},
                  {"idle agent RSS, 100 pods", kibibytes(agent, "Rss") / 1024, "MiB", floor_rss, "sleep(1)", 12},
                  {"PSS a pod: shim, and agent's growth", (kibibytes(ours, "Pss") - idle_pss) / kIdlePods, "KiB",
                   kibibytes(puppets, "Pss") / kIdlePods, "a static C program", 300}};

  const double before = wake_ups(ours);
  rest(30s);
  figures.push_back({"wake-ups in 30 s, agent and 100 shims", wake_ups(ours) - before, "", 3, "the 10 s tick", 3});
  return figures;
}

}  // namespace podkeeper::testing
