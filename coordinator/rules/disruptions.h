// What disruption budgets allow. Each answer is counted from the pods as they are now, and never read from a status,
// so two evictions cannot both take a budget's last pod.
#pragma once

#include "coordinator/model/api_error.h"
#include "coordinator/model/cluster.h"

namespace podkeeper::coordinator {

struct BudgetCount {
  std::int64_t expected = 0;
  std::int64_t desired = 0;
  Pods healthy;
  // A covered pod that has no controller, if the budget needs to know how many pods there should be.
  const Pod* unmanaged = nullptr;

  static BudgetCount of(const DisruptionBudget& budget, const Cluster& cluster);
  std::int64_t allowed() const { return expected > 0 ? std::max<std::int64_t>(std::ssize(healthy) - desired, 0) : 0; }
};

ApiResult<void> check_eviction(const Pod& pod, const Cluster& cluster);

// Those of the pods that would exceed a budget, if all were removed in this order.
std::set<const Pod*> beyond_budgets(const Pods& pods, const Cluster& cluster);

// The budgets that would be short of pods if the node stopped its own.
std::vector<api::BrokenBudget> budgets_broken_without(const std::string& node, const Cluster& cluster);

}  // namespace podkeeper::coordinator
