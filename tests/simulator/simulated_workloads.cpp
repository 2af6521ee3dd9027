#include "tests/simulator/simulated_workloads.h"

#include "tests/support/pod_builder.h"

namespace podkeeper::testing {
namespace {

using coordinator::number_in;

std::string_view bound_node_of(const coordinator::Pod& pod) {
  return at_path(pod.node_affinity().required, "nodeSelectorTerms.0.matchFields.0.values.0").text();
}

void check_new_daemon(const coordinator::Pod& pod, const coordinator::Cluster& cluster) {
  const auto* set = cluster.find_uid<coordinator::DaemonSet>(pod.controller.uid);
  if (set == nullptr) return;
  const auto neighbours = std::ranges::count_if(cluster.dependents<coordinator::Pod>(set->uid), [&](const auto* other) {
    return bound_node_of(*other) == bound_node_of(pod) && !other->is_finished() && !other->is_force_deleted();
  });
  require(neighbours <= (set->max_surge.integer() == 0 ? 1 : 2), pod.key.name, "is one daemon too many on its node");
  require(cluster.find_node(bound_node_of(pod))->is_ready(), pod.key.name, "was made for a node that is going down");
}

void check_eviction_of(const coordinator::Pod& pod, const coordinator::Cluster& cluster) {
  for (const auto* budget : cluster.list<coordinator::DisruptionBudget>()) {
    const auto left = std::ranges::count_if(cluster.list<coordinator::Pod>(), [&](const coordinator::Pod* other) {
      return other != &pod && budget->covers(*other) && other->is_ready() && !other->is_deleting();
    });
    require(!budget->covers(pod) || left >= budget->min_available.integer(), pod.key.name,
            "was evicted beyond its budget");
  }
}

}  // namespace

void require(bool holds, const std::string& subject, const char* otherwise) {
  if (!holds) throw std::runtime_error{subject + " " + otherwise};
}

void WorkloadInvariants::check(const coordinator::Change& change, const coordinator::Cluster& cluster) {
  const auto* pod = if_a<coordinator::Pod>(change.after.get());
  if (pod == nullptr) return;
  if (!change.before) return check_new_daemon(*pod, cluster);
  if (pod->is_ready() && pod->is_deleting() && !change.before->is_deleting() &&
      pod->condition("DisruptionTarget").reason == "EvictionByEvictionAPI" && change.author == "operator")
    check_eviction_of(*pod, cluster);
}

void WorkloadInvariants::check_durable(const coordinator::Change& change) {
  if (!change.after) return;
  const coordinator::StoredObject& object = *change.after;
  const JsonView status = object.status();
  if (status["phase"].text() == "Succeeded" && object.has_finalizer("batch.kubernetes.io/job-tracking") &&
      object.condition("DisruptionTarget").reason != "EvictionByEvictionAPI")
    successes_[std::string{object.controller.uid}].insert(object.uid);
  if (object.key.kind != "Job") return;
  if (const JsonView due = object.annotation("batch.kubernetes.io/cronjob-scheduled-timestamp"); due && !change.before)
    require(scheduled_runs_.insert(std::string{object.controller.uid} + due.string()).second, object.key.name,
            "is the second Job for its time");
  const std::int64_t real = std::ssize(successes_[object.uid]);
  const std::int64_t counted = number_in(status["succeeded"]);
  require(counted <= real, object.key.name, "has counted a success twice");
  require(!object.condition("Complete") || counted == object.spec()["completions"].integer(), object.key.name,
          "is complete with the wrong count");
  require(!object.condition("Complete") || counted == real, object.key.name, "has lost a success");
}

}  // namespace podkeeper::testing
