// A pod's update rules, and what the state of its node means for it. scheduler/scheduler.cpp chooses that node.
#include <fmt/core.h>

#include "coordinator/maintenance/claims.h"
#include "coordinator/model/kind_handler.h"
#include "coordinator/model/maintenance.h"
#include "coordinator/rules/affinity.h"
#include "coordinator/rules/api_access.h"
#include "coordinator/rules/host_paths.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/readiness_gates.h"
#include "coordinator/rules/volumes.h"
#include "manifests/objects/failover.h"

namespace podkeeper::coordinator {
namespace {

// How long a pod that names its node waits for that node to join.
constexpr Duration kMissingNodeTimeout = 40s;

// How much longer the pod may stay on the tainted node; absent if it may for ever.
std::optional<Duration> time_left(const Pod& pod, const Taint& taint, const Node& node, const ClusterView& view) {
  const auto toleration = toleration_of(pod, taint);
  const bool is_about_silence = taint.key == kUnreachableTaint;
  // A StatefulSet's pod could not be replaced any sooner for it, and would be stopped for nothing if the node returned.
  if ((toleration && !toleration->seconds) || (is_about_silence && pod.stateful_set())) return std::nullopt;
  // Nor would anything replace a pod that has no controller.
  if (is_about_silence && !toleration && !pod.controller) return std::nullopt;
  const Duration usual = is_about_silence ? view.settings.eviction_timeout : 0s;
  const Duration tolerated =
      toleration ? clamped_seconds(std::max<std::int64_t>(toleration->seconds.value_or(0), 0)) : usual;
  const WallTime since = std::max(taint.added(), pod.created());
  // The stamps were rounded down to the second.
  const Duration left = tolerated > 0s ? since + tolerated + 1s - view.now.wall : 0s;
  // A coordinator that has just started has given the node no chance to be heard.
  return is_about_silence ? std::max(left, view.settings.node_grace + tolerated - silence_of(node, view)) : left;
}

void follow_taints(const Pod& pod, const Node& node, const ClusterView& view, Plan& plan) {
  for (const Taint& taint : node.taints) {
    const auto left = taint.effect == "NoExecute" ? time_left(pod, taint, node, view) : std::nullopt;
    if (!left) continue;
    if (*left > 0s) {
      plan.look_again_in(*left);
      continue;
    }
    const std::string why = "The node has the taint " + taint.describe();
    plan.disrupt(pod, "DeletionByTaintManager", why, view.now.wall);
    return plan.note("TaintManagerEviction", why);
  }
}

// Why the pod cannot be running on its silent node any more; or nothing.
std::string proof_of_death(const Pod& pod, const Node& node, const ClusterView& view, Plan& plan) {
  const auto taint = out_of_service_taint(node, view.cluster);
  if (taint && (pod.is_deleting() || !toleration_of(pod, *taint))) return "the node has been declared out of service";
  const auto lease = manifests::lease_of(pod.document);
  if (!lease) return "";
  const Duration left = silence_for_failover(*lease, view.settings) - silence_of(node, view);
  if (left <= 0s) return "its lease of " + format_duration(*lease) + " has run out";
  plan.look_again_in(left);
  return "";
}

// The status that the node last reported, corrected by what is known of the node itself, and by the readiness gates.
json::value status_on(const Node& node, const Pod& pod, WallTime now) {
  json::object status = pod.status().value().as_object();
  if (pod.conditions()) status["conditions"] = conditions_on(node, with_gates_applied(pod, pod.conditions(), now), now);
  if (node.is_silent()) {
    status["reason"] = manifests::kNodeLostReason;
    status["message"] = "The node " + node.key.name + " has stopped reporting, so the pod may or may not be running.";
  } else if (pod.reason() == manifests::kNodeLostReason) {
    status.erase("reason");
    status.erase("message");
  }
  return status;
}

// Frees the pod's name and its claims, without waiting for its node.
Plan force_delete(const Pod& pod, const std::string& why) {
  Plan plan;
  if (pod.is_force_deleted()) return plan;
  plan.remove(pod, 0);
  const std::string message = fmt::format("{} is taken off the node {}: {}", pod.key.name, pod.node, why);
  if (!pod.is_finished()) plan.note_on_set(pod, {true, "FailedOver", message});
  return plan;
}

// A pod that names its node never meets the scheduler. If it could not stay there it fails, which its set backs off
// from; were it evicted, the set would put another there at once, without end.
Plan check_named_node(const Pod& pod, const Node& node, const ClusterView& view) {
  Plan plan;
  const auto refuse = [&](const char* reason, const std::string& why) {
    plan.set_status(pod, {{"phase", "Failed"}, {"reason", reason}, {"message", why}});
    return plan;
  };
  for (const Taint& taint : node.taints) {
    // The unreachable taint is about to be taken off a node that has returned.
    if (node.is_ready() && taint.effect == "NoExecute" && !tolerates(pod, taint) && taint.key != kUnreachableTaint)
      return refuse("TaintToleration", "The node has the taint " + taint.describe());
  }
  for (const Pod* other : view.cluster.pods_nominated_to(node.key.name)) {
    if (other->priority() > pod.priority())
      return refuse("Preempting", "Room is being made for " + other->key.describe());
  }
  const auto volumes = node.is_ready() ? plan_volumes(pod, node, view.cluster) : Error{"is not Ready"};
  const Condition placed = volumes ? Condition{"PodScheduled", "True"}
                                   : Condition{"PodScheduled", "False", "Unschedulable",
                                               node.key.name + ": " + volumes.error().message + "."};
  plan = volumes.value_or({});
  plan.set_condition(pod, placed, view.now.wall);
  if (!volumes && placed.message != pod.condition(placed.type).message) plan.warn("FailedScheduling", placed.message);
  return plan;
}

Plan control_pod(const StoredObject& object, const ClusterView& view) {
  const Pod& pod = as<Pod>(object);
  Plan plan = !pod.is_placed && pod.is_active() ? plan_ephemeral_claims(pod, view.cluster) : Plan{};
  if (pod.node.empty() || !plan.steps.empty()) return plan;
  const Node* node = view.cluster.find_node(pod.node);
  if (node == nullptr) {
    const Duration left = pod.is_placed ? 0s : pod.stored_at + kMissingNodeTimeout - view.now.monotonic;
    if (left > 0s) plan.look_again_in(left);
    if (pod.is_mirror()) plan.erase(pod);
    return left > 0s || pod.is_mirror() ? plan : force_delete(pod, "the node has been deleted");
  }
  if (!pod.is_placed) return pod.is_active() ? check_named_node(pod, *node, view) : plan;
  // The node has reported the pod's end, and may be gone before it can report that it has cleaned up.
  if (pod.is_finished()) return pod.is_deleting() && !node->is_ready() ? force_delete(pod, "") : plan;

  // A change to the status runs this controller again.
  if (json::value status = status_on(*node, pod, view.now.wall); status != pod.status().value()) {
    plan.set_status(pod, std::move(status));
    if (node->is_silent())
      plan.warn("NodeNotReady", "Its node has stopped reporting, so its status may be out of date");
    return plan;
  }
  if (pod.is_mirror()) return plan;
  pin_where_it_is(pod, view.cluster, plan);
  if (!plan.steps.empty()) return plan;
  if (const std::string proof = node->is_silent() ? proof_of_death(pod, *node, view, plan) : ""; !proof.empty())
    return force_delete(pod, proof);
  if (!pod.is_active()) return plan;
  if (view.cluster.find(pod.account()) == nullptr && !api::token_sources_of(pod.document).empty())
    plan.explain("NoServiceAccount", "It has no token until there is a " + pod.account().describe());
  follow_taints(pod, *node, view, plan);
  return plan;
}

ApiResult<void> set_priority(json::object& spec, const ObjectKey& key, const Cluster& cluster) {
  const std::string name = spec.contains("priorityClassName") ? JsonView{spec["priorityClassName"]}.string() : "";
  const PriorityClass* chosen = name.empty() ? cluster.default_priority_class() : cluster.find<PriorityClass>("", name);
  if (chosen == nullptr && !name.empty()) return forbidden(key, "no PriorityClass with name " + name + " was found");
  const std::int64_t value = chosen != nullptr ? chosen->value : 0;
  if (spec.emplace("priority", value).first->value() != value)
    return forbidden(key, "spec.priority differs from its PriorityClass's " + std::to_string(value) + "; leave it out");
  if (chosen != nullptr) {
    spec["priorityClassName"] = chosen->key.name;
    spec.emplace("preemptionPolicy", chosen->preemption_policy);
  }
  spec.emplace("preemptionPolicy", "PreemptLowerPriority");
  return {};
}

// A default pull policy follows from the first image, and stays when that is changed.
void keep_pull_policies(json::value& written, const StoredObject& old) {
  if (!JsonView{written}["spec"]) return;
  manifests::edit_containers(written.at("spec"), [&](json::value& container, const char* list) {
    const JsonView before = old.spec()[list].item_with("name", JsonView{container}["name"].text());
    if (before["imagePullPolicy"] && !JsonView{container}["imagePullPolicy"])
      container.as_object()["imagePullPolicy"] = before["imagePullPolicy"].value();
  });
}

json::array without_images(JsonView containers) {
  json::array rest;
  for (const JsonView container : containers.items()) rest.emplace_back(container.value()).as_object().erase("image");
  return rest;
}

ApiResult<void> check_containers(JsonView spec, const Pod& old, const Cluster& cluster) {
  for (const std::string list : manifests::kContainerLists) {
    if (spec[list].value() == old.spec()[list].value()) continue;
    if (without_images(spec[list]) != without_images(old.spec()[list]))
      return invalid(old.key, "spec." + list, "is immutable but for the images; delete the Pod and create it again");
    // Such an agent would go on running the old image.
    const Node* node = old.is_placed ? cluster.find_node(old.node) : nullptr;
    if (node != nullptr && !node->is_newer_than_0_1())
      return invalid(old.key, "spec." + list, "cannot change until the node " + old.node + " is upgraded");
  }
  return {};
}

ApiResult<void> admit_pod(const Admission& pod) {
  admit_api_access(pod);
  if (pod.old == nullptr) {
    const char* qos_class = manifests::qos_name(manifests::qos_class_of(pod.document));
    pod.status().insert({{"phase", "Pending"}, {"qosClass", qos_class}});
    if (pod.spec().contains("readinessGates")) annotations_in(pod.document)[kGatedAnnotation] = "true";
    return set_priority(pod.spec(), pod.key, pod.view.cluster);
  }
  const Pod& old = as<Pod>(*pod.old);
  if (old.is_placed) pod.keep_annotation(manifests::kPinnedAnnotation);
  pod.keep_annotation(kGatedAnnotation);
  pod.keep_in_spec("nodeName priority priorityClassName preemptionPolicy");
  const JsonView updated = pod.document;
  if (old.is_mirror() && updated.value() != old.document)
    return forbidden(old.key, "it comes from a file on the node " + old.node + "; edit that");
  // Its node might not learn of a change to these, and the node and the coordinator must count on the same values.
  for (const std::string_view name :
       {manifests::kFailoverAnnotation, manifests::kPinnedAnnotation, manifests::kNetworkAnnotation}) {
    if (old.annotation(name).value() != updated["metadata"]["annotations"][name].value())
      return invalid(old.key, "metadata.annotations", std::string{name} + " is fixed for the life of a pod");
  }
  for (const JsonView gate : updated["spec"]["schedulingGates"].items()) {
    if (!old.scheduling_gates().item_with("name", gate["name"].text()))
      return invalid(old.key, "spec.schedulingGates", "can only be removed");
  }
  return check_containers(updated["spec"], old, pod.view.cluster);
}

bool is_fixed_in_pod(std::string_view field, const StoredObject& /*old*/) {
  return field.starts_with("spec.") &&
         !has_word("spec.containers spec.initContainers spec.schedulingGates spec.tolerations", field);
}

ApiResult<void> admit_pod_status(json::value& status, const StoredObject& old) {
  if (old.is_mirror()) return {};
  // PodScheduled says whether a node may have the pod, and only the coordinator decides that.
  json::array conditions = without_condition(JsonView{status}["conditions"], "PodScheduled");
  if (const ConditionView placed = old.condition("PodScheduled"))
    conditions.insert(conditions.begin(), placed.source.value());
  status.as_object()["conditions"] = with_gates_kept_shut(as<Pod>(old), json::value(std::move(conditions)));
  if (const Pod& pod = as<Pod>(old); pod.is_finished() && JsonView{status}["phase"].text() != pod.phase())
    return invalid(old.key, "status.phase", "is final");
  return {};
}

ApiResult<void> may_delete_pod(const StoredObject& pod, const Cluster& /*cluster*/) {
  if (!pod.is_mirror()) return {};
  return forbidden(pod.key, "it comes from the file " + printable(pod.annotation(api::kFileAnnotation).text()) +
                                " on the node " + as<Pod>(pod).node + "; remove that");
}

// For a drain of a node that was cordoned before.
Diagnostics warn_of_stranded_pod(const StoredObject& object, const Cluster& cluster) {
  const Node* node =
      object.annotation(manifests::kPinnedAnnotation) ? cluster.find_node(as<Pod>(object).node) : nullptr;
  return node != nullptr && node->is_cordoned() ? only_copies_on(*node, cluster) : Diagnostics{};
}

std::int64_t grace_for(json::value& /*document*/, const StoredObject& object, std::optional<std::int64_t> wanted) {
  const Pod& pod = as<Pod>(object);
  if (!pod.is_placed || pod.is_finished() || wanted == 0) return 0;
  // Only a forced deletion may forget a pod before its node has stopped it.
  return std::clamp<std::int64_t>(wanted.value_or(pod.grace_seconds()), 1, kLongestPeriod.count());
}

void wake_pods_for_pod(const Change& change, const ClusterView& view, Wakes& wakes) {
  const Pod& pod = as<Pod>(change.object());
  const Pod* before = if_a<Pod>(change.before.get());
  if (before != nullptr && !before->nominated_node().empty() && (!change.after || pod.nominated_node().empty()))
    wakes.retries_placement = true;
  if (!change.is_essential()) return;
  // The next pod of its StatefulSet may be free to stop.
  if (before != nullptr) wakes.add(view.cluster.highest_running_sibling(*before));
  if (!pod.is_placed || (change.after && !pod.is_finished())) return;
  for (const ObjectKey& claim : pod.claims()) wakes.add(view.cluster.unplaced_pods_using(claim));
}

void wake_pods_on_node(const Change& change, const ClusterView& view, Wakes& wakes) {
  wakes.retries_placement = true;
  if (!is_node_change(change)) return;
  for (const Pod* pod : view.cluster.pods_on(change.object().key.name)) {
    wakes.add(pod);
    wakes.add(view.cluster.find_uid(pod->controller.uid));
  }
}

void wake_pods_of_claim(const Change& change, const ClusterView& view, Wakes& wakes) {
  wakes.retries_placement = true;
  wakes.add(view.cluster.unplaced_pods_using(change.object().key));
}

void wake_pods_of_job(const Change& change, const ClusterView& view, Wakes& wakes) {
  if (!change.before || !as<VolumeJob>(*change.before).state.holds_pods()) return;
  wakes.retries_placement = true;
  for (const api::VolumeFolder& folder : as<VolumeJob>(*change.before).state.folders)
    wakes.add(view.cluster.unplaced_pods_using(folder.claim));
}

// An operator has changed the node where a pod must stay.
void wake_pod_of_record(const Change& change, const ClusterView& view, Wakes& wakes) {
  const auto pod = pod_of_node_record(change.object().key);
  if (!pod || !change.before) return;
  wakes.retries_placement = true;
  wakes.add(view.cluster.find(*pod));
}

void retry_placement(const Change& /*change*/, const ClusterView& /*view*/, Wakes& wakes) {
  wakes.retries_placement = true;
}

// The set's host paths may have been marked as shared.
void retry_placement_after_edit(const Change& change, const ClusterView& /*view*/, Wakes& wakes) {
  if (change.before && change.is_essential()) wakes.retries_placement = true;
}

}  // namespace

extern constinit const KindHandler kPodHandler{
    .kind = "Pod",
    .make = make_as<Pod>,
    .prepare_update = keep_pull_policies,
    .admit = admit_pod,
    .is_fixed = is_fixed_in_pod,
    .admit_status = admit_pod_status,
    .may_delete = may_delete_pod,
    .deletion_warnings = warn_of_stranded_pod,
    .begin_deletion = grace_for,
    .control = control_pod,
    .triggers = {{"Pod", wake_pods_for_pod},
                 {"Node", wake_pods_on_node},
                 {"PersistentVolumeClaim", wake_pods_of_claim},
                 {VolumeJob::kKind, wake_pods_of_job},
                 {"ConfigMap", wake_pod_of_record},
                 {"StatefulSet", retry_placement_after_edit},
                 {"PersistentVolume", retry_placement},
                 {"StorageClass", retry_placement},
                 {"Namespace", retry_placement}},
    .subresources = "eviction log exec attach portforward",
};

}  // namespace podkeeper::coordinator
