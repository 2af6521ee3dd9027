#include <spawn.h>

#include <algorithm>
#include <thread>

#include "base/text.h"
#include "tests/bench/bench.h"

namespace podkeeper::testing {

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples.at(samples.size() / 2);
}

void rest(Duration duration) { std::this_thread::sleep_for(duration); }

int spawn_bare(Argv argv) {
  std::vector<char*> pointers(argv.size() + 1);
  std::ranges::transform(argv, pointers.begin(), [](std::string& word) { return word.data(); });
  pid_t pid = 0;
  if (::posix_spawn(&pid, pointers[0], nullptr, nullptr, pointers.data(), environ) != 0)
    throw std::runtime_error{"cannot spawn " + argv[0]};
  return pid;
}

double kibibytes(const std::vector<int>& pids, const std::string& key) {
  std::int64_t sum = 0;
  for (const int pid : pids)
    sum += keyed_number(must(read_file("/proc/" + std::to_string(pid) + "/smaps_rollup")), key + ":");
  return static_cast<double>(sum);
}

Duration cpu_time(int pid) {
  clockid_t clock{};
  timespec time{};
  if (::clock_getcpuclockid(pid, &clock) != 0 || ::clock_gettime(clock, &time) != 0)
    throw std::runtime_error{"process " + std::to_string(pid) + " has gone"};
  return 1s * time.tv_sec + 1ns * time.tv_nsec;
}

}  // namespace podkeeper::testing
