// One node with 1,000 pods: beside one with 100, and as the pods of a Job.
#include <sys/wait.h>

#include <csignal>

#include "tests/bench/bench.h"
#include "tests/support/real_cluster.h"

namespace podkeeper::testing {
namespace {

constexpr int kMany = 1000;
constexpr int kFew = 100;
constexpr int kDeadlines = 20;
constexpr Duration kShortestGrace = 3s;

// It looks seldom, since reading the journal takes a processor from the pods.
double millis_until_all_run(const RealNode& node, int count, Instant began) {
  const auto all_run = [&] {
    rest(250ms);
    return std::ssize(node.journal().entries()) == count;
  };
  await("the pods", all_run, 5min);
  return in_millis(std::ranges::max(node.journal().entries(), {}, &Journal::Entry::time).time - began);
}

double spawn_all() {
  const RealNode node{kOnDisk};
  std::vector<int> pids(kMany);
  const Instant began = monotonic_now();
  std::ranges::generate(pids, [argv = node.puppet("bare")] { return spawn_bare(argv); });
  const double millis = millis_until_all_run(node, kMany, began);
  for (const int pid : pids) ::kill(pid, SIGKILL);
  for (const int pid : pids) ::waitpid(pid, nullptr, 0);
  return millis;
}

class Crowd {
 public:
  explicit Crowd(int count) {
    node_.start_agent();
    const double idle = kibibytes({node_.agent().pid()}, "Pss");
    for (int number = 0; number < count; ++number) {
      write_text(node_.path(pod_name(number)),
                 node_.pod(pod_name(number), {"ignore"}).grace(kShortestGrace + number % kDeadlines * 1s).yaml());
    }
    ::sync();
    rest(1s);
    const Instant began = monotonic_now();
    for (int number = 0; number < count; ++number)
      std::filesystem::rename(node_.path(pod_name(number)), node_.manifests() / (pod_name(number) + ".yaml"));
    start_millis = millis_until_all_run(node_, count, began);
    rest(2s);
    std::vector<int> ours = node_.shim_pids();
    ours.push_back(node_.agent().pid());
    memory = (kibibytes(ours, "Pss") - idle) / 1024;
  }

  double start_millis = 0;
  double memory = 0;  // MiB

  double kill_lateness() const { return worst_kill_lateness(node_, kShortestGrace + kDeadlines * 1s); }

 private:
  RealNode node_{kOnDisk};
};

// From the Job's creation until it is Complete. It runs 100 pods at a time.
double finish_job() {
  RealCluster cluster{"", kOnDisk};
  cluster.start_coordinator();
  cluster.start_node("a");
  ::sync();
  rest(1s);
  const Instant began = monotonic_now();
  cluster.apply(
      cluster.first().pod("task", {"quit=0"}).in_job("{parallelism: 100, completions: " + std::to_string(kMany) + "}"));
  const auto is_complete = [&] {
    rest(50ms);
    return at_path(cluster.get("/apis/batch/v1/namespaces/default/jobs/task"), "status.completionTime")
        .value()
        .is_string();
  };
  await("the Job", is_complete, 5min);
  const double millis = in_millis(monotonic_now() - began);
  if (cluster.journal().count("task start") != kMany) throw std::runtime_error{"the Job ran another number of pods"};
  return millis;
}

}  // namespace

Figures measure_jobs() {
  std::vector<double> started;
  std::vector<double> finished;
  for (int sample = 0; sample < 3; ++sample) {
    started.push_back(Crowd{kMany}.start_millis);
    rest(2s);
    finished.push_back(finish_job());
  }
  return {{"a Job's 1,000 pods finished, median", median(finished), "ms", median(started), "directory pods started",
           2 * median(started)}};
}

Figures measure_crowd() {
  constexpr int kSamples = 3;
  constexpr double kLinear = 1.5 * kMany / kFew;
  std::vector<double> bare(kSamples);
  std::vector<double> few(kSamples);
  std::vector<double> many(kSamples);
  double memory_of_few = 0;
  std::optional<Crowd> crowd;
  for (int sample = 0; sample < kSamples; ++sample) {
    few[sample] = crowd.emplace(kFew).start_millis;
    memory_of_few = crowd->memory;
    crowd.reset();
    rest(2s);
    bare[sample] = spawn_all();
    many[sample] = crowd.emplace(kMany).start_millis;
  }
  const Crowd& last = crowd.value();
  return {{"1,000 pods started, median", median(many), "ms", median(bare), "bare spawns", 4 * median(bare)},
          {"the same", median(many), "ms", median(few), "100 pods", kLinear * median(few)},
          {"their PSS", last.memory, "MiB", memory_of_few, "100 pods", kLinear * memory_of_few},
          {"SIGKILL lateness on 20 deadlines, worst of 1,000", last.kill_lateness(), "ms", 0, "", 20}};
}

}  // namespace podkeeper::testing
