// What is compared in the guest, each with its best ordinary settings. Whatever fails throws.
#pragma once

#include <memory>

#include "tests/support/system.h"

namespace podkeeper::testing {

inline constexpr std::array kContenders{"podkeeper", "podkeeper, image", "kubelet", "systemd", "floor"};
inline constexpr const char* kContestJournal = "/srv/journal";
inline constexpr Duration kContestGrace = 2s;
inline constexpr int kContestTiers = 10;

// A puppet. Those of tier 0 ignore SIGTERM.
struct Job {
  std::string name;
  int tier = 0;

  static Job of_tier(int tier) { return {"tier" + std::to_string(tier), tier}; }
  Argv command(const std::string& puppet = "/usr/local/bin/puppet") const {
    return {puppet, kContestJournal, name, tier == 0 ? "ignore" : "linger=0"};
  }
};

class Contender {
 public:
  // Returns once it is ready for jobs. Its daemons outlive this process.
  static std::unique_ptr<Contender> called(std::string_view name);
  virtual ~Contender() = default;

  // Returns the moment at which it was asked.
  virtual Instant start(const std::vector<Job>& jobs) = 0;
  // With SIGTERM, and SIGKILL after the grace.
  virtual void stop(const Job& job, int pid) = 0;
  // Kills the job behind its back, so that it starts it again.
  virtual void crash(const Job& job, int pid);
  // Whatever will not happen by itself at the power-off.
  virtual void leave() {}
  // Those of its processes that ran before it was called.
  virtual std::vector<int> residents() const { return {}; }
};

}  // namespace podkeeper::testing
