#include "coordinator/rules/disruptions.h"

#include <fmt/core.h>

#include "coordinator/rules/node_health.h"
#include "coordinator/rules/pod_sets.h"

namespace podkeeper::coordinator {
namespace {

bool is_healthy(const Pod& pod, const Cluster& cluster) {
  return pod.is_active() && pod.is_ready() && !pod.is_withdrawn() && is_on_ready_node(pod, cluster);
}

// During a rollout a Deployment has several ReplicaSets, whose replicas add up to more than its own.
const StoredObject* workload_of(const Pod& pod, const Cluster& cluster) {
  const StoredObject* owner = cluster.find_uid(pod.controller.uid);
  const StoredObject* above = owner != nullptr ? cluster.find_uid(owner->controller.uid) : nullptr;
  return above != nullptr && above->kind.has_replicas ? above : owner;
}

// A Job has no size, and is expected to have the pods that it has.
std::int64_t expected_of(const StoredObject& workload, std::int64_t unfinished) {
  if (const auto* daemons = if_a<DaemonSet>(&workload)) return daemons->desired_pods;
  return workload.kind.has_replicas ? as<PodSet>(workload).replicas : unfinished;
}

ListOf<DisruptionBudget> budgets_for(const Pod& pod, const Cluster& cluster) {
  auto budgets = cluster.list<DisruptionBudget>(pod.key.ns);
  std::erase_if(budgets, [&](const DisruptionBudget* budget) { return !budget->covers(pod); });
  return budgets;
}

}  // namespace

BudgetCount BudgetCount::of(const DisruptionBudget& budget, const Cluster& cluster) {
  BudgetCount count;
  const bool needs_workloads = budget.max_unavailable || budget.min_available.value().is_string();
  std::map<const StoredObject*, std::int64_t> unfinished;
  for (const Pod* pod : cluster.list<Pod>(budget.key.ns)) {
    if (!budget.covers(*pod)) continue;
    if (is_healthy(*pod, cluster)) count.healthy.push_back(pod);
    if (!needs_workloads) {
      count.expected += budget.min_available ? 1 : 0;
    } else if (const StoredObject* workload = pod->is_mirror() ? nullptr : workload_of(*pod, cluster)) {
      unfinished[workload] += pod->is_finished() ? 0 : 1;
    } else if (!pod->is_finished()) {
      count.unmanaged = pod;
    }
  }
  for (const auto& [workload, pods] : unfinished) count.expected += expected_of(*workload, pods);
  count.desired =
      budget.max_unavailable
          ? std::max<std::int64_t>(count.expected - share_of(budget.max_unavailable, count.expected, true), 0)
          : share_of(budget.min_available, count.expected, true);
  return count;
}

ApiResult<void> check_eviction(const Pod& pod, const Cluster& cluster) {
  const auto budgets = budgets_for(pod, cluster);
  if (budgets.empty() || !pod.is_active() || pod.phase() == "Pending") return {};
  if (budgets.size() > 1) {
    return ApiError{500,
                    fmt::format("The pod has more than one PodDisruptionBudget, {} and {}, so it cannot be evicted.",
                                budgets[0]->key.name, budgets[1]->key.name)};
  }
  const DisruptionBudget& budget = *budgets.front();
  const BudgetCount count = BudgetCount::of(budget, cluster);
  const bool is_met = std::ssize(count.healthy) >= count.desired && count.desired > 0;
  if (count.allowed() > 0 || (!is_healthy(pod, cluster) && (budget.lets_unhealthy_pods_go || is_met))) return {};
  const std::string cause = fmt::format("The disruption budget {} needs {} healthy pods and has {} currently",
                                        budget.key.name, count.desired, count.healthy.size());
  // kubectl shows only the message.
  return ApiError{.code = 429,
                  .message = "Cannot evict pod as it would violate the pod's disruption budget. " + cause + ".",
                  .causes = {{.message = cause}},
                  .cause_reason = "DisruptionBudget"};
}

std::set<const Pod*> beyond_budgets(const Pods& pods, const Cluster& cluster) {
  std::map<const DisruptionBudget*, std::int64_t> left;
  std::set<const Pod*> beyond;
  for (const Pod* pod : pods) {
    for (const DisruptionBudget* budget :
         is_healthy(*pod, cluster) ? budgets_for(*pod, cluster) : ListOf<DisruptionBudget>{}) {
      if (!left.contains(budget)) left[budget] = BudgetCount::of(*budget, cluster).allowed();
      if (--left[budget] < 0) beyond.insert(pod);
    }
  }
  return beyond;
}

std::vector<api::BrokenBudget> budgets_broken_without(const std::string& node, const Cluster& cluster) {
  std::vector<api::BrokenBudget> broken;
  for (const DisruptionBudget* budget : cluster.list<DisruptionBudget>()) {
    const BudgetCount count = BudgetCount::of(*budget, cluster);
    const std::int64_t here = std::ranges::count(count.healthy, node, &Pod::node);
    const std::int64_t left = std::ssize(count.healthy) - here;
    if (here > 0 && left < count.desired) broken.push_back({budget->key.ns, budget->key.name, count.desired, left});
  }
  return broken;
}

}  // namespace podkeeper::coordinator
