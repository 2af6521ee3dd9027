// The workload that each contender gets. It runs inside the guest, whose clock counts instructions.
#include <poll.h>
#include <sys/syscall.h>

#include <map>

#include "base/text.h"
#include "tests/bench/bench.h"
#include "tests/bench/contenders.h"

namespace podkeeper::testing {
namespace {

constexpr int kAtOnce = 10;
constexpr int kKilled = 5;
constexpr Duration kIdleWindow = 30s;

// The command line of each, by pid. Kernel threads and zombies have none, and are left out.
std::map<int, std::string> processes() {
  std::map<int, std::string> found;
  for (const std::string& name : must(list_directory("/proc"))) {
    const std::string line = parse_integer(name) ? read_file("/proc/" + name + "/cmdline").value_or("") : "";
    if (!line.empty()) found[std::stoi(name)] = line;
  }
  return found;
}

bool is_job(const std::string& command_line) { return command_line.find(kContestJournal) != std::string::npos; }

// The journal's would be that inside a container.
int pid_of(const Job& job) {
  for (const auto& [pid, line] : processes()) {
    if (is_job(line) && split(line, '\0').at(2) == job.name) return pid;
  }
  throw std::runtime_error{job.name + " is not running"};
}

// It looks seldom, since it shares the one processor with what it measures.
Instant await_entry(const Job& job, const std::string& event, int count = 1) {
  for (int look = 0; look < 240; ++look) {
    rest(500ms);
    const Journal journal{read_file(kContestJournal).value_or("")};
    if (journal.count(job.name + " " + event) >= count) return journal.last(job.name + " " + event).time;
  }
  throw std::runtime_error{"timed out waiting for " + job.name + " " + event};
}

// The kubelet looks at its containers once a second, so samples are spread over that second.
void settle(int sample) { rest(2s + sample * 100ms); }

class Contest {
 public:
  explicit Contest(std::string_view name) : bystanders_{processes()}, contender_{Contender::called(name)} {}

  json::object run() {
    rest(20s);
    json::object figures{{"idle", kibibytes(daemons(), "Rss") / 1024}};
    const double idle = kibibytes(daemons(), "Pss");
    figures["start"] = start_singly();
    figures["together"] = start_together();
    rest(20s);
    figures["pod"] = (kibibytes(daemons(), "Pss") - idle) / (kContestTiers + kAtOnce);
    figures["cpu"] = idle_share();
    figures["restart"] = restart();
    figures["lateness"] = kill_lateness();
    rest(5s);
    contender_->leave();
    return figures;
  }

 private:
  static Job stubborn(int number) { return {"stubborn" + std::to_string(number)}; }

  std::vector<int> daemons() const {
    std::vector<int> pids = contender_->residents();
    for (const auto& [pid, line] : processes()) {
      if (!bystanders_.contains(pid) && !is_job(line)) pids.push_back(pid);
    }
    return pids;
  }

  double start_singly() {
    std::vector<double> samples;
    for (int tier = 1; tier <= kContestTiers; ++tier) {
      settle(tier);
      const Instant asked = contender_->start({Job::of_tier(tier)});
      samples.push_back(in_millis(await_entry(Job::of_tier(tier), "start") - asked));
    }
    return median(samples);
  }

  double start_together() {
    std::vector<Job> jobs(kAtOnce);
    std::ranges::generate(jobs, [number = 0]() mutable { return stubborn(number++); });
    settle(0);
    const Instant asked = contender_->start(jobs);
    Instant last;
    for (const Job& job : jobs) last = std::max(last, await_entry(job, "start"));
    return in_millis(last - asked);
  }

  double idle_share() const {
    const auto used = [pids = daemons()] {
      Duration sum{};
      for (const int pid : pids) sum += cpu_time(pid);
      return sum;
    };
    const Duration before = used();
    rest(kIdleWindow);
    return 100 * in_seconds(used() - before) / in_seconds(kIdleWindow);
  }

  // Each is killed once, since a second crash would be backed off.
  double restart() {
    std::vector<double> samples;
    for (int tier = 1; tier <= kContestTiers; ++tier) {
      const Job job = Job::of_tier(tier);
      const int pid = pid_of(job);
      settle(tier);
      const Instant killed = monotonic_now();
      contender_->crash(job, pid);
      samples.push_back(in_millis(await_entry(job, "start", 2) - killed));
    }
    return median(samples);
  }

  double kill_lateness() {
    std::vector<double> samples;
    for (int number = 0; number < kKilled; ++number) {
      const Job job = stubborn(number);
      const int pid = pid_of(job);
      const UniqueFd process{static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))};
      settle(number);
      contender_->stop(job, pid);
      if (pollfd entry{process.get(), POLLIN, 0}; ::poll(&entry, 1, 1min / 1ms) != 1)
        throw std::runtime_error{job.name + " was never killed"};
      const Instant died = monotonic_now();
      samples.push_back(in_millis(died - await_entry(job, "SIGTERM") - kContestGrace));
    }
    return median(samples);
  }

  std::map<int, std::string> bystanders_;
  std::unique_ptr<Contender> contender_;
};

}  // namespace

json::object run_contest(std::string_view contender) { return Contest{contender}.run(); }

}  // namespace podkeeper::testing
