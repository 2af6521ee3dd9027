#pragma once

#include <list>

#include "coordinator/model/maintenance.h"
#include "tests/simulator/simulated_machine.h"
#include "tests/simulator/simulated_workloads.h"

namespace podkeeper::testing {

// A coordinator and its machines. Whatever is done to them, it throws as soon as one of these is broken:
//
//   - no StatefulSet's pod runs twice at once
//   - an OrderedReady set starts lowest ordinal first, and stops highest first in a scale-down or a node's shutdown
//   - no claim is lost or bound anew, and a pod with a local volume runs only on a copy that has every write
//   - no node is given, or runs, more than it has room for
//   - no two running pods have one address
//   - no stop is confirmed before its shared volumes are synced
//   - a Job counts each success exactly once, and a CronJob makes at most one Job for each time
//   - a node gets no second pod of a DaemonSet beyond its surge, and none while it is going down
//   - no eviction breaks a budget
//   - a roll reboots one node at a time
class SimulatedWorld {
 public:
  struct Options {
    unsigned seed = 1;
    std::string machines = "a b c";
    coordinator::Settings settings;
    std::int64_t largest_drift = 0;  // In thousandths,
    std::int64_t lag = 0;            // as is how much slower still the machines' clocks run.
  };

  SimulatedWorld() : SimulatedWorld{Options{}} {}
  explicit SimulatedWorld(const Options& options);

  SimulatedTime& time() { return time_; }
  SimulatedCoordinator& coordinator() { return coordinator_; }
  std::list<SimulatedMachine>& machines() { return machines_; }
  SimulatedMachine& operator[](const std::string& name);
  // Throws unless exactly one runs it.
  SimulatedMachine& home_of(const std::string& pod);

  void advance(Duration duration);
  // Returns how long that took, and throws if it does not happen in time.
  Duration await(const std::string& what, const std::function<bool()>& condition, Duration request_timeout = 10min);

  // As an operator does, naming objects like "sts/db". These throw if they are refused.
  void apply(const std::string& yaml);
  void patch(const std::string& object, const json::value& merge);
  void remove(const std::string& object);
  void ask(const char* method, const std::string& object, const json::value& body);

  api::RollAnswer roll(const api::RollRequest& request);
  void cancel_roll();
  // Returns the job's id.
  std::string move(const std::string& claim, const std::string& to);
  int moves() const { return disks_.moves(); }

  const coordinator::StoredObject* find(const std::string& object) const;
  // Absent reads as "".
  std::string field(const std::string& object, const std::string& path) const;
  // The reasons and messages of its events, as "Reason: message".
  std::vector<std::string> events(const std::string& object) const;
  // The machines that run a pod whose name begins so, one entry for each pod.
  std::vector<std::string> running(const std::string& prefix) const;
  // Every machine's, by true time, as "db-0 start on a".
  const std::vector<Happening>& history() const { return history_; }
  // What keeps the cluster from being as its sets ask, with its listing true and a token in each pod; or nothing.
  std::string unrest() const;

 private:
  bool run_next(Duration end);
  std::string stale_rules() const;
  void check_change(const coordinator::Change& change);
  void check_order(const coordinator::Change& change) const;
  void check_start(const SimulatedMachine& machine, const std::string& pod);
  static void check_stop(const SimulatedMachine& machine, const std::string& pod);

  WorkloadInvariants workloads_;
  SimulatedTime time_;
  SimulatedCoordinator coordinator_;
  SimulatedDisks disks_;
  std::list<SimulatedMachine> machines_;
  std::vector<Happening> history_;
  std::map<std::string, std::string> volumes_;  // By the pod that has run with them.
  bool is_operator_writing_ = false;
};

}  // namespace podkeeper::testing
