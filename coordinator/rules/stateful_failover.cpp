#include "coordinator/rules/stateful_failover.h"

#include <fmt/core.h>

#include "api/node/node_protocol.h"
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

std::string how_to_give_proof(const StoredObject& pod, const StoredObject& node) {
  const json::value taint{{"key", kOutOfServiceTaint}, {"value", "true"}, {"effect", "NoExecute"}};
  if (toleration_of(pod, taint) && !pod.is_deleting())
    return fmt::format("kubectl delete node {}, since the pod tolerates the taint {}", node.key.name,
                       kOutOfServiceTaint);
  // One from before the node's last report proves nothing.
  const bool has_old_taint = static_cast<bool>(node.spec()["taints"].item_with("key", kOutOfServiceTaint));
  return fmt::format("kubectl taint node {0} {1}{2}, or kubectl delete node {0}", node.key.name, describe_taint(taint),
                     has_old_taint ? " --overwrite" : "");
}

void explain_placed(const StoredObject& pod, const StoredObject& node, const ClusterView& view, Plan& plan) {
  const auto text = [&](fmt::string_view pattern, std::string_view detail = "") {
    return fmt::format(fmt::runtime(pattern), pod.key.name, node.key.name, detail);
  };
  if (pod.status()["reason"].text() == api::kUnsyncedReason && !is_silent(node))
    return plan.explain(api::kUnsyncedReason,
                        text("{0} has ended on the node {1}. {2}", pod.status()["message"].text()));
  if (node.is_ready() || pod.is_finished()) return;
  if (const JsonView pin = pod.annotation(kPinnedAnnotation)) {
    const auto parts = split(pin.text(), '/');
    return plan.explain("AwaitingNode", text("{0} waits for the node {1}, which holds {2}",
                                             (parts.size() == 1 ? "the volume of its claim " : "its hostPath volume ") +
                                                 std::string{parts.back()}));
  }
  if (!is_silent(node))
    return plan.explain("AwaitingStop",
                        text("{0} is replaced once the node {1}, which is shutting down, has stopped it"), false);
  if (const auto lease = manifests::lease_of(pod.document)) {
    return plan.explain("AwaitingLease",
                        text("{0} moves once the node {1} has been silent for {2}, by when its lease has run out",
                             format_duration(silence_for_failover(*lease, view.settings))));
  }
  plan.explain(
      "AwaitingProof",
      text("{0} may still be running on the silent node {1}, so no second copy is started. If that machine is "
           "off, say so: {2}. The pods of a set with the annotation podkeeper/failover-after move by themselves",
           how_to_give_proof(pod, node)));
}

void explain_unplaced(const StoredObject& pod, const Cluster& cluster, Plan& plan) {
  const JsonView scheduled = pod.condition("PodScheduled");
  if (scheduled["reason"].text() != "Unschedulable") return;
  for (const ObjectKey& key : pod.claims()) {
    const StoredObject* claim = cluster.find(key);
    const StoredObject* volume = claim != nullptr ? volume_of(*claim, cluster) : nullptr;
    const std::string_view home = volume != nullptr ? node_of_volume(*volume, pod, cluster) : "";
    const StoredObject* node = cluster.find_node(std::string{home});
    if (home.empty() || (node != nullptr && node->is_ready())) continue;
    const char* remedy = node != nullptr ? ""
                                         : ". There is no such node: join it again by that name, or delete the claim "
                                           "and the pod to start without the data";
    return plan.explain("AwaitingNode",
                        fmt::format("{} waits for the node {}, which holds the volume of its claim {}{}", pod.key.name,
                                    home, key.name, remedy));
  }
  if (const auto own = OwnHostPath::of(pod, cluster); own && !own->node.empty()) {
    return plan.explain(
        "AwaitingNode",
        fmt::format("{} waits for the node {}, which holds its hostPath volume {}: {} To start it elsewhere "
                    "without those files, delete the ConfigMap {}; if every node has the same ones, give the set the "
                    "annotation {}: \"true\"",
                    pod.key.name, own->node, own->volume, scheduled["message"].text(), own->record.name,
                    kSharedHostPathsAnnotation));
  }
  plan.explain("AwaitingRoom", pod.key.name + " has no node to go to: " + scheduled["message"].string());
}

}  // namespace

Result<std::optional<Duration>> lease_for(JsonView set, JsonView pod_spec, const Settings& settings) {
  const JsonView own = set["metadata"]["annotations"][kFailoverAnnotation];
  const auto lease = own ? parse_duration(own.text()) : settings.failover_after;
  // A pod that names its node could not move.
  if (!lease || !pod_spec["nodeName"].text().empty()) return std::optional<Duration>{};
  const std::string fault = manifests::lease_fault(*lease, pod_spec, settings.renewal_period());
  if (fault.empty()) return lease;
  return Error{(own ? std::string{kFailoverAnnotation} : "the setting statefulFailoverAfter") + " " + fault};
}

void explain_wait(const StoredObject& pod, const ClusterView& view, Plan& plan) {
  if (!pod.is_placed) return explain_unplaced(pod, view.cluster, plan);
  if (const StoredObject* node = view.cluster.find_node(pod.node)) explain_placed(pod, *node, view, plan);
}

void explain_order(const StoredObject& pod, const std::string& next, const ClusterView& view, Plan& plan) {
  const StoredObject* node = view.cluster.find_node(pod.node);
  const WallTime since =
      std::max(time_in(pod.metadata()["creationTimestamp"]), time_in(pod.condition("Ready")["lastTransitionTime"]));
  if (const Duration left = since + kUsualStart - view.now.wall; left > 0s && (node == nullptr || node->is_ready()))
    return plan.look_again_in(left);
  plan.explain("AwaitingOrdinal", next + " once " + pod.key.name + " is available", false);
}

bool explain_restore(const Cluster& cluster, Plan& plan) {
  const StoredObject* node = awaited_since_restore(cluster);
  if (node == nullptr) return false;
  plan.explain(
      "AwaitingNodes",
      fmt::format("The cluster was restored, so no pod is made or moved until the node {0} has reported that it "
                  "runs none from after the backup. If that machine is off, say so: kubectl delete node {0}",
                  node->key.name),
      is_silent(*node));
  return true;
}

void explain_leases(const StoredObject& set, const StoredObjects& pods, const ClusterView& view, Plan& plan) {
  const auto wanted = lease_for(set.document, set.spec()["template"]["spec"], view.settings);
  if (!wanted)
    return plan.explain("NoFailover",
                        "New pods get no lease, and will not move by themselves: " + wanted.error().message);
  const auto differs = [&](const StoredObject* pod) {
    return pod->is_active() && !pod->annotation(kPinnedAnnotation) && manifests::lease_of(pod->document) != *wanted;
  };
  // Otherwise a rollout is under way that will see to it.
  const bool is_settled = set.status()["currentRevision"].text() == set.status()["updateRevision"].text();
  if (is_settled && std::ranges::any_of(pods, differs)) {
    plan.explain(
        "LeaseOutdated",
        "A pod keeps the lease that it was made with, or its lack of one; for the set's to apply, replace its pods: "
        "kubectl rollout restart statefulset/" +
            set.key.name);
  }
}

}  // namespace podkeeper::coordinator
