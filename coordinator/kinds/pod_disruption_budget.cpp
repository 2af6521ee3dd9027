// A budget's status is only for people to read. rules/disruptions decides.
#include "coordinator/model/kind_handler.h"
#include "coordinator/rules/disruptions.h"

namespace podkeeper::coordinator {
namespace {

Plan control_budget(const StoredObject& object, const ClusterView& view) {
  const auto& budget = as<DisruptionBudget>(object);
  const BudgetCount count = BudgetCount::of(budget, view.cluster);
  const Condition allowed = count.allowed() > 0 ? Condition{"DisruptionAllowed", "True", "SufficientPods"}
                                                : Condition{"DisruptionAllowed", "False", "InsufficientPods"};
  json::value conditions = budget.conditions().value();
  set_condition(conditions, allowed, view.now.wall)
      .insert({{"message", ""}, {"observedGeneration", budget.generation()}});
  Plan plan;
  plan.set_status(budget, {{"observedGeneration", budget.generation()},
                           {"expectedPods", count.expected},
                           {"desiredHealthy", count.desired},
                           {"currentHealthy", std::ssize(count.healthy)},
                           {"disruptionsAllowed", count.allowed()},
                           {"conditions", std::move(conditions)}});
  if (count.unmanaged != nullptr)
    plan.explain("UnmanagedPods",
                 count.unmanaged->key.name + " has no controller, so only a whole minAvailable can count it");
  return plan;
}

void wake_budgets_of_pod(const Change& change, const ClusterView& view, Wakes& wakes) {
  for (const DisruptionBudget* budget : view.cluster.list<DisruptionBudget>(change.object().key.ns)) {
    for (const StoredObjectPtr& pod : {change.before, change.after}) {
      if (pod && budget->covers(as<Pod>(*pod))) wakes.add(budget);
    }
  }
}

// The number of pods that a budget expects may have changed.
void wake_budgets_beside(const Change& change, const ClusterView& view, Wakes& wakes) {
  wakes.add(view.cluster.list<DisruptionBudget>(change.object().key.ns));
}

void wake_budgets_after_edit(const Change& change, const ClusterView& view, Wakes& wakes) {
  if (change.is_essential()) wake_budgets_beside(change, view, wakes);
}

}  // namespace

extern constinit const KindHandler kDisruptionBudgetHandler{
    .kind = DisruptionBudget::kKind,
    .make = make_as<DisruptionBudget>,
    .control = control_budget,
    .triggers = {{"Pod", wake_budgets_of_pod},
                 {"ReplicaSet", wake_budgets_after_edit},
                 {"Deployment", wake_budgets_after_edit},
                 {"StatefulSet", wake_budgets_after_edit},
                 {"DaemonSet", wake_budgets_beside}},
};

}  // namespace podkeeper::coordinator
