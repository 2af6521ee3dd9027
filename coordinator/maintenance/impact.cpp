#include "coordinator/maintenance/impact.h"

#include "coordinator/maintenance/claims.h"
#include "coordinator/model/job.h"
#include "coordinator/rules/disruptions.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/pod_sets.h"
#include "coordinator/rules/volumes.h"
#include "coordinator/scheduler/placement.h"
#include "manifests/objects/failover.h"

namespace podkeeper::coordinator {
namespace {

using Way = api::PodFate::Way;
using Fates = std::map<const Pod*, api::PodFate>;

// A lease that is shorter is taken to end while the coordinator's machine reboots.
constexpr Duration kAssumedReboot = 2min;

const PodSet* top_set_of(const StoredObject& object, const Cluster& cluster) {
  const auto* owner = cluster.find_uid<PodSet>(object.controller.uid);
  if (owner == nullptr) return if_a<PodSet>(&object);
  const auto* above = cluster.find_uid<PodSet>(owner->controller.uid);
  return above != nullptr ? above : owner;
}

bool may_overlap(const Pod& pod, const Cluster& cluster) {
  return !top_set_of(pod, cluster)->recreates && std::ranges::all_of(pod.claims(), [&](const ObjectKey& key) {
    const Claim* claim = cluster.find<Claim>(key);
    return claim == nullptr || !pod.ephemeral_volume_of(key).empty() || claim->has_mode("ReadWriteMany") ||
           claim->has_mode("ReadOnlyMany");
  });
}

// With fewer than three members, etcd has no quorum without any one of them.
bool takes_cluster_down(const Node& node, const Settings& settings) {
  return node.health.has_coordinator &&
         (settings.coordinators.size() < 2 || !settings.etcd || settings.etcd->members < 3);
}

void add_ending_leases(const ClusterView& view, Fates& fates) {
  for (const Pod* pod : view.cluster.list<Pod>()) {
    const auto lease = pod->is_placed && pod->is_active() ? manifests::lease_of(pod->document) : std::nullopt;
    if (!lease || *lease - clamped_seconds(pod->grace_seconds()) - view.settings.renewal_period() >= kAssumedReboot)
      continue;
    fates[pod] = {pod->key, pod->uid, Way::kInterrupted,
                  "its lease of " + format_duration(*lease) + " would end while the only coordinator reboots"};
  }
}

bool is_interrupted(const Pod* pod, const Fates& fates) {
  const auto fate = fates.find(pod);
  return fate != fates.end() && fate->second.way == Way::kInterrupted;
}

std::vector<std::string> outages_from(const Fates& fates, const Cluster& cluster) {
  std::vector<std::string> outages;
  for (const Service* service : cluster.list<Service>()) {
    const auto serves = [&](const Pod* pod) {
      return pod->key.ns == service->key.ns && pod->is_active() && pod->is_ready() && service->selects(*pod);
    };
    if (std::ranges::none_of(fates, [&](const auto& entry) { return serves(entry.first); })) continue;
    if (std::ranges::none_of(cluster.list<Pod>(service->key.ns),
                             [&](const Pod* pod) { return serves(pod) && !is_interrupted(pod, fates); }))
      outages.push_back(service->key.ns + "/" + service->key.name);
  }
  return outages;
}

// The interrupted pods are all missing together. Before that, those that are handed over are missing one at a time.
std::vector<api::BrokenBudget> budgets_from(const Fates& fates, const Cluster& cluster) {
  std::vector<api::BrokenBudget> broken;
  for (const DisruptionBudget* budget : cluster.list<DisruptionBudget>()) {
    const BudgetCount count = BudgetCount::of(*budget, cluster);
    const auto stops_first = [&](const Pod* pod) { return fates.contains(pod) && fates.at(pod).way != Way::kReplaced; };
    const std::int64_t missing = std::max<std::int64_t>(
        std::ranges::count_if(count.healthy, [&](const Pod* pod) { return is_interrupted(pod, fates); }),
        std::ranges::any_of(count.healthy, stops_first) ? 1 : 0);
    if (const std::int64_t left = std::ssize(count.healthy) - missing; missing > 0 && left < count.desired)
      broken.push_back({budget->key.ns, budget->key.name, count.desired, left});
  }
  return broken;
}

}  // namespace

api::PodFate way_out_for(const Pod& pod, Means means, const Cluster& cluster) {
  const auto fate = [&](Way way, std::string why = "") { return api::PodFate{pod.key, pod.uid, way, std::move(why)}; };
  const auto* set = cluster.find_uid<PodSet>(pod.controller.uid);
  if (pod.is_mirror()) return fate(Way::kInterrupted, "it comes from the node's directory");
  if (if_a<DaemonSet>(set) != nullptr) return {pod.key, pod.uid, Way::kInterrupted, "it is a DaemonSet's", "", true};
  if (if_a<Job>(set) != nullptr) return fate(Way::kInterrupted, "its Job starts it again");
  if (cluster.nodes().size() == 1) return fate(Way::kInterrupted, "there is no other node");
  if (means == Means::kNothing) return fate(Way::kInterrupted, "no other node could take it");
  if (const Volume* volume = local_volume_of(pod, cluster)) {
    if (means == Means::kPodsAndVolumes) return fate(Way::kMoved);
    return fate(Way::kInterrupted,
                "its claim " + std::string{volume->claim.name} + " is on the node's disk; see --move-volumes");
  }
  if (set == nullptr) return fate(Way::kInterrupted, "it has no set to replace it");
  return fate(if_a<ReplicaSet>(set) != nullptr && may_overlap(pod, cluster) ? Way::kReplaced : Way::kHandedOver);
}

bool can_take(const Node& node, const Pod& pod, Way way, const Cluster& cluster) {
  if (node.key.name == pod.node) return false;
  if (way != Way::kMoved) return relocation_refusal(pod, node, false, cluster).empty();
  const auto folders = folders_with(folder_of(*local_volume_of(pod, cluster)).claim, cluster);
  return node.takes_tasks() && folders && move_refusal(*folders, node, cluster).empty();
}

api::PodFate fate_of(const Pod& pod, Means means, const Cluster& cluster, const std::set<std::string>& avoided) {
  api::PodFate fate = way_out_for(pod, means, cluster);
  if (fate.way == Way::kInterrupted) return fate;
  Nodes others = cluster.nodes();
  std::erase_if(others, [&](const Node* node) { return node->key.name == pod.node; });
  if (fate.way != Way::kReplaced) {
    const Placement placement{pod, cluster};
    std::ranges::stable_sort(others, {}, [&](const Node* node) {
      const auto [is_not_nominated, disliked, preference, siblings, fullness] = placement.cost(*node);
      // The scheduler places a pod that is handed over, and avoids no node.
      const bool is_avoided = fate.way == Way::kMoved && avoided.contains(node->key.name);
      return std::tuple{disliked, preference, siblings, is_avoided, fullness};
    });
  }
  const auto chosen =
      std::ranges::find_if(others, [&](const Node* node) { return can_take(*node, pod, fate.way, cluster); });
  if (chosen == others.end()) {
    const std::string why = relocation_refusal(pod, *others.front(), fate.way == Way::kMoved, cluster);
    return {pod.key, pod.uid, Way::kInterrupted,
            "no other node can take it" + (why.empty() ? "" : "; " + others.front()->key.name + " " + why)};
  }
  fate.to = (*chosen)->key.name;
  return fate;
}

api::RebootImpact impact_of(const Node& node, Means means, const ClusterView& view,
                            const std::set<std::string>& avoided) {
  Fates fates;
  for (const Pod* pod : view.cluster.pods_on(node.key.name)) {
    if (pod->is_placed && pod->is_active()) fates[pod] = fate_of(*pod, means, view.cluster, avoided);
  }
  if (takes_cluster_down(node, view.settings) && view.cluster.nodes().size() > 1) add_ending_leases(view, fates);
  api::RebootImpact impact{node.key.name, {}, outages_from(fates, view.cluster), budgets_from(fates, view.cluster)};
  for (auto& [pod, fate] : fates) impact.pods.push_back(std::move(fate));
  std::ranges::sort(impact.pods, {}, &api::PodFate::pod);
  return impact;
}

std::string refusal_of(const api::RebootImpact& impact, const api::RollRequest& request, const Cluster& cluster) {
  const Node& node = *cluster.find_node(impact.node);
  if (!node.takes_tasks())
    return "the node " + impact.node + " runs a release that cannot be told to reboot; upgrade it";
  for (const api::PodFate& fate : node.is_cordoned() ? impact.pods : std::vector<api::PodFate>{}) {
    const Pod& pod = *cluster.find_uid<Pod>(fate.uid);
    const auto* set = cluster.find_uid<PodSet>(pod.controller.uid);
    if (fate.way == Way::kInterrupted && pod.node == impact.node && set != nullptr && set->kind.has_replicas &&
        !set->pod_template.names_its_node())
      return fmt::format("the pod {} would not start again, since the node {} is cordoned; uncordon it", pod.key.name,
                         pod.node);
  }
  // A single machine has no way to avoid an outage, so there is nothing for its operator to decide.
  if (impact.is_safe() || request.allows_outage || cluster.nodes().size() == 1) return "";
  std::vector<std::string> harms;
  if (!impact.outages.empty())
    harms.push_back(fmt::format("leave the Service{} {} with no pod", impact.outages.size() > 1 ? "s" : "",
                                join(impact.outages, ", ")));
  for (const api::BrokenBudget& budget : impact.budgets)
    harms.push_back(fmt::format("break the disruption budget {}/{}", budget.ns, budget.name));
  return fmt::format("the reboot of {} would {}; --allow-outage accepts that", impact.node, join(harms, ", and "));
}

std::vector<api::WorkloadSummary> workloads_of(const ClusterView& view, Plan& plan) {
  const Cluster& cluster = view.cluster;
  std::map<ObjectKey, api::WorkloadSummary> found;
  for (const char* kind : {ReplicaSet::kKind, StatefulSet::kKind, DaemonSet::kKind}) {
    for (const StoredObject* object : cluster.list(kind)) {
      const auto& set = as<PodSet>(*object);
      const PodSet& top = *top_set_of(set, cluster);
      if (top.is_deleting()) continue;
      api::WorkloadSummary& summary = found[top.key];
      summary.key = top.key;
      const auto* daemons = if_a<DaemonSet>(&top);
      summary.wanted = daemons != nullptr ? daemons->desired_pods : top.replicas;
      summary.available += std::ranges::count_if(pods_of(set, cluster), [&](const Pod* pod) {
        return is_available(*pod, set, view, plan) && !pod->is_withdrawn() && is_on_ready_node(*pod, cluster);
      });
    }
  }
  std::vector<api::WorkloadSummary> workloads;
  workloads.reserve(found.size());
  for (auto& [key, summary] : found) workloads.push_back(std::move(summary));
  return workloads;
}

std::int64_t coordinators_in(const Cluster& cluster) {
  return std::ranges::count_if(cluster.nodes(), [](const Node* node) { return node->health.has_coordinator; });
}

ObjectKey workload_key_of(const Pod& pod, const Cluster& cluster) {
  const PodSet* set = top_set_of(pod, cluster);
  return set != nullptr ? set->key : pod.key;
}

}  // namespace podkeeper::coordinator
