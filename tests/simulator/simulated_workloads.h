#pragma once

#include "coordinator/model/cluster.h"

namespace podkeeper::testing {

// Throws unless it holds.
void require(bool holds, const std::string& subject, const char* otherwise);

// The invariants of Jobs, CronJobs, DaemonSets and disruption budgets. Each is counted here afresh, from the documents.
class WorkloadInvariants {
 public:
  static void check(const coordinator::Change& change, const coordinator::Cluster& cluster);
  // A change that is rolled back may be made again, so only those that last are counted.
  void check_durable(const coordinator::Change& change);

 private:
  // By the uid of their Job: the pods whose success a node reported while the Job was tracking them,
  // unless they had been evicted.
  std::map<std::string, std::set<std::string>> successes_;
  std::set<std::string> scheduled_runs_;
};

}  // namespace podkeeper::testing
