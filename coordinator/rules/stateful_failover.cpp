#include "coordinator/rules/stateful_failover.h"

#include <fmt/core.h>

#include "coordinator/rules/affinity.h"
#include "coordinator/rules/host_paths.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/volumes.h"
#include "manifests/objects/failover.h"

namespace podkeeper::coordinator {
namespace {

using manifests::kFailoverAnnotation;
using manifests::kPinnedAnnotation;

constexpr Duration kUsualStart = 5s;

std::string how_to_give_proof(const Pod& pod, const Node& node) {
  const Taint taint{.key = kOutOfServiceTaint, .value = "true", .effect = "NoExecute"};
  if (toleration_of(pod, taint) && !pod.is_deleting())
    return fmt::format("kubectl delete node {}, since the pod tolerates the taint {}", node.key.name,
                       kOutOfServiceTaint);
  // A taint from before the node's last report proves nothing, and must be overwritten.
  const bool has_old_taint = std::ranges::count(node.taints, kOutOfServiceTaint, &Taint::key) > 0;
  return fmt::format("kubectl taint node {0} {1}{2}, or kubectl delete node {0}", node.key.name, taint.describe(),
                     has_old_taint ? " --overwrite" : "");
}

void explain_placed(const Pod& pod, const Node& node, const ClusterView& view, Plan& plan) {
  // In a pattern, {0} is the pod, {1} the node and {2} the detail.
  const auto explain = [&](const char* reason, fmt::string_view pattern, std::string_view detail, bool warns = true) {
    plan.explain(reason, fmt::format(fmt::runtime(pattern), pod.key.name, node.key.name, detail), warns);
  };
  if (pod.reason() == api::kUnsyncedReason && !node.is_silent())
    return explain(api::kUnsyncedReason, "{0} has ended on the node {1}. {2}", pod.message());
  if (node.is_ready() || pod.is_finished()) return;
  if (const JsonView pin = pod.annotation(kPinnedAnnotation)) {
    const auto parts = split(pin.text(), '/');
    std::string what = parts.size() == 1 ? "the volume of its claim " : "its hostPath volume ";
    return explain("AwaitingNode", "{0} waits for the node {1}, which holds {2}", what.append(parts.back()));
  }
  if (!node.is_silent())
    return explain("AwaitingStop", "{0} is replaced once the node {1}, which is shutting down, has stopped it", "",
                   false);
  if (const auto lease = manifests::lease_of(pod.document))
    return explain("AwaitingLease",
                   "{0} moves once the node {1} has been silent for {2}, by when its lease has run out",
                   format_duration(silence_for_failover(*lease, view.settings)));
  explain("AwaitingProof",
          "{0} may still be running on the silent node {1}, so no second copy is started. If that machine is "
          "off, say so: {2}. The pods of a set with the annotation podkeeper/failover-after move by themselves",
          how_to_give_proof(pod, node));
}

void explain_unplaced(const Pod& pod, const Cluster& cluster, Plan& plan) {
  const ConditionView scheduled = pod.condition("PodScheduled");
  if (scheduled.reason != "Unschedulable") return;
  for (const ObjectKey& key : pod.claims()) {
    const Volume* volume = volume_of(key, cluster);
    const std::string_view home = volume != nullptr ? node_of_volume(*volume, pod, cluster) : "";
    const Node* node = cluster.find_node(home);
    if (home.empty() || (node != nullptr && node->is_ready())) continue;
    const char* remedy = node != nullptr ? ""
                                         : ". There is no such node: join it again by that name, or delete the claim "
                                           "and the pod to start without the data";
    return plan.explain("AwaitingNode",
                        fmt::format("{} waits for the node {}, which holds the volume of its claim {}{}", pod.key.name,
                                    home, key.name, remedy));
  }
  if (const auto own = OwnHostPath::of(pod, cluster); own && !own->node.empty()) {
    const std::string message = fmt::format(
        "{} waits for the node {}, which holds its hostPath volume {}: {} To start it elsewhere without those files, "
        "delete the ConfigMap {}; if every node has the same ones, give the set the annotation {}: \"true\"",
        pod.key.name, own->node, own->volume, scheduled.message, own->record.name, kSharedHostPathsAnnotation);
    return plan.explain("AwaitingNode", message);
  }
  plan.explain("AwaitingRoom", pod.key.name + " has no node to go to: " + std::string{scheduled.message});
}

}  // namespace

Result<std::optional<Duration>> lease_for(const StatefulSet& set, const PodTemplate& pod, const Settings& settings) {
  const JsonView own = set.annotation(kFailoverAnnotation);
  const auto lease = own ? parse_duration(own.text()) : settings.failover_after;
  // A pod that names its node could not move.
  if (!lease || pod.names_its_node()) return std::optional<Duration>{};
  const std::string fault = manifests::lease_problem(*lease, pod.spec, settings.renewal_period());
  if (fault.empty()) return lease;
  return Error{(own ? std::string{kFailoverAnnotation} : "the setting statefulFailoverAfter") + " " + fault};
}

ApiResult<void> admit_lease(const Admission& set) {
  const auto fault_of = [&](const StatefulSet& version) {
    const auto lease = lease_for(version, version.pod_template, set.view.settings);
    return lease ? "" : lease.error().message;
  };
  const StatefulSet written{set.document, {}};
  const std::string fault = fault_of(written);
  if (fault.empty() || (set.old != nullptr && fault == fault_of(as<StatefulSet>(*set.old)))) return {};
  if (written.annotation(kFailoverAnnotation)) return invalid(set.key, "metadata.annotations", fault);
  set.warnings.push_back({manifests::Severity::kWarning, 0, "spec", "its pods will not move by themselves: " + fault});
  return {};
}

void explain_wait(const Pod& pod, const ClusterView& view, Plan& plan) {
  if (!pod.is_placed) return explain_unplaced(pod, view.cluster, plan);
  if (const Node* node = view.cluster.find_node(pod.node)) explain_placed(pod, *node, view, plan);
}

void explain_order(const Pod& pod, const std::string& next, const ClusterView& view, Plan& plan) {
  const Node* node = view.cluster.find_node(pod.node);
  const WallTime since = std::max(pod.created(), pod.condition("Ready").since());
  if (const Duration left = since + kUsualStart - view.now.wall; left > 0s && (node == nullptr || node->is_ready()))
    return plan.look_again_in(left);
  plan.explain("AwaitingOrdinal", next + " once " + pod.key.name + " is available", false);
}

bool explain_restore(const Cluster& cluster, Plan& plan) {
  const Node* node = awaited_since_restore(cluster);
  if (node == nullptr) return false;
  constexpr const char* kPattern =
      "The cluster was restored, so no pod is made or moved until the node {0} has reported that it runs none from "
      "after the backup. If that machine is off, say so: kubectl delete node {0}";
  plan.explain("AwaitingNodes", fmt::format(kPattern, node->key.name), node->is_silent());
  return true;
}

void explain_leases(const StatefulSet& set, const Pods& pods, const ClusterView& view, Plan& plan) {
  const auto wanted = lease_for(set, set.pod_template, view.settings);
  if (!wanted)
    return plan.explain("NoFailover",
                        "New pods get no lease, and will not move by themselves: " + wanted.error().message);
  const auto differs = [&](const Pod* pod) {
    return pod->is_active() && !pod->annotation(kPinnedAnnotation) && manifests::lease_of(pod->document) != *wanted;
  };
  // While a rollout is under way, it will replace those pods anyway.
  if (set.current_revision != set.update_revision || std::ranges::none_of(pods, differs)) return;
  const std::string remedy =
      "for the set's to apply, replace its pods: kubectl rollout restart statefulset/" + set.key.name;
  plan.explain("LeaseOutdated", "A pod keeps the lease that it was made with, or its lack of one; " + remedy);
}

}  // namespace podkeeper::coordinator
