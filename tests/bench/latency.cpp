#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <thread>

#include "tests/bench/bench.h"

namespace podkeeper::testing {
namespace {

constexpr int kPods = 100;
constexpr int kTiers = 10;

void run_pods(RealNode& node, const std::function<PodBuilder(int)>& make) {
  node.start_agent();
  for (int number = 0; number < kPods; ++number) node.write(make(number));
  await("the pods", [&] { return node.journal().entries().size() == kPods; });
  rest(1s);
}

// From each tier's last exit to the next one's first signal, as the pods themselves recorded them.
std::vector<double> tier_gaps(const Journal& journal) {
  std::vector<Instant> first_signal(kTiers, Instant::max());
  std::vector<Instant> last_exit(kTiers);
  for (int number = 0; number < kPods; ++number) {
    const int tier = number % kTiers;
    first_signal[tier] = std::min(first_signal[tier], journal.last(pod_name(number) + " SIGTERM").time);
    last_exit[tier] = std::max(last_exit[tier], journal.last(pod_name(number) + " exit").time);
  }
  std::vector<double> gaps;
  for (int tier = 1; tier < kTiers; ++tier) gaps.push_back(in_millis(first_signal[tier] - last_exit[tier - 1]));
  return gaps;
}

// The same processes as our own children, signalled and awaited a tier at a time.
std::vector<double> bare_tier_gaps() {
  const RealNode node{kOnDisk};
  std::list<Process> processes;
  std::vector<int> pids;
  pids.reserve(kPods);
  for (int number = 0; number < kPods; ++number)
    pids.push_back(processes.emplace_back(node.puppet(pod_name(number))).pid());
  await("the processes", [&] { return node.journal().entries().size() == kPods; });
  for (int tier = 0; tier < kTiers; ++tier) {
    for (int number = tier; number < kPods; number += kTiers) ::kill(pids[number], SIGTERM);
    siginfo_t info{};
    for (int number = tier; number < kPods; number += kTiers) ::waitid(P_PID, pids[number], &info, WEXITED | WNOWAIT);
  }
  return tier_gaps(node.journal());
}

Figure measure_tier_gap() {
  RealNode node{kOnDisk};
  run_pods(node, [&](int number) { return node.pod(pod_name(number)).priority(number % kTiers); });
  Process shutdown{node.command({"shutdown", "start"})};
  rest(1s);
  shutdown.wait();
  return {"tier's last exit to next signal, worst of 9",
          std::ranges::max(tier_gaps(node.journal())),
          "ms",
          std::ranges::max(bare_tier_gaps()),
          "kill() and wait()",
          20};
}

// All 100 share one deadline, which is the hardest case.
Figure measure_kill_lateness() {
  constexpr Duration kGrace = 3s;
  RealNode node{kOnDisk};
  run_pods(node, [&](int number) { return node.pod(pod_name(number), {"ignore"}).grace(kGrace); });
  const double worst = worst_kill_lateness(node, kGrace);

  std::list<Process> processes;
  for (int number = 0; number < kPods; ++number) processes.emplace_back(node.puppet("bare"));
  const Instant deadline = monotonic_now() + 500ms;
  std::this_thread::sleep_until(deadline);
  for (const Process& process : processes) process.signal(SIGKILL);
  return {"SIGKILL lateness, worst of 100", worst, "ms", in_millis(monotonic_now() - deadline),
          "sleep, then 100 kill()",         20};
}

}  // namespace

double worst_kill_lateness(const RealNode& node, Duration longest_grace) {
  Process shutdown{node.command({"shutdown", "start", "-o", "json"})};
  rest(longest_grace + 1s);
  shutdown.wait();
  const json::value report = must(parse_json(shutdown.out()));
  const auto seconds = [](JsonView number) { return number.value().to_number<double>(); };
  double worst = 0;
  for (const JsonView pod : at_path(report, "tiers.0.pods").items()) {
    worst = std::max(worst, seconds(at_path(pod, "containers.0.killSeconds")) -
                                seconds(at_path(report, "tiers.0.startSeconds")) - seconds(pod["gracePeriodSeconds"]));
  }
  return worst * 1000;
}

double time_drop(const RealNode& node, const PodBuilder& pod) {
  write_text(node.path("draft"), pod.yaml());
  rest(60ms);
  const Instant dropped = monotonic_now();
  std::filesystem::rename(node.path("draft"), node.manifests() / (pod.name() + ".yaml"));
  rest(60ms);
  return in_millis(node.await_event(pod.name() + " start").time - dropped);
}

double start_floor(const RealNode& node, const std::string& name) {
  Argv argv = node.puppet(name, {"quit=0"});
  const Instant began = monotonic_now();
  must(write_durably(node.path("floor"), std::string(1024, 'x')));
  ::waitpid(spawn_bare(std::move(argv)), nullptr, 0);
  return in_millis(node.journal().last(name + " start").time - began);
}

Figures measure_start() {
  constexpr int kSamples = 60;
  RealNode node{kOnDisk};
  node.start_agent();
  std::vector<double> ours;
  std::vector<double> floors;
  for (int sample = 0; sample < kSamples; ++sample) {
    const std::string name = pod_name(sample);
    ours.push_back(time_drop(node, node.pod(name)));
    floors.push_back(start_floor(node, "floor" + name));
  }
  return {{"manifest drop to first instruction, median", median(ours), "ms", median(floors), "durable write and spawn",
           3 * median(floors)}};
}

Figures measure_shutdown() { return {measure_tier_gap(), measure_kill_lateness()}; }

}  // namespace podkeeper::testing
