#include <bit>
#include <deque>

#include "coordinator/model/kind_handler.h"
#include "coordinator/model/maintenance.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/pod_sets.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kFailedPodsKept = 3;

std::int64_t most_restarts(const std::vector<ContainerStatus>& statuses) {
  std::int64_t most = 0;
  for (const ContainerStatus& container : statuses) most = std::max(most, container.restarts);
  return most;
}

// The order in which pods are deleted, lowest first: by `before_crowding`, then by how many of the set's pods share the
// node, then by `after_crowding`.
struct Rank {
  Rank(const Pod* ranked, bool oldest_first, WallTime now) : pod{ranked} {
    const std::string_view phase = pod->phase();
    const auto cost = parse_integer(pod->annotation("controller.kubernetes.io/pod-deletion-cost").text());
    before_crowding = {pod->node.empty() ? 0 : 1, phase == "Running" ? 2 : (phase == "Unknown" ? 1 : 0),
                       pod->is_ready() ? 1 : 0, cost.value_or(0)};
    const Duration ready_for = pod->is_ready() && !oldest_first ? now - pod->condition("Ready").since() : 0s;
    const std::int64_t magnitude = std::bit_width<std::uint64_t>(std::max<Duration>(ready_for, 0s).count());
    after_crowding = {magnitude, -most_restarts(pod->app_statuses()), -most_restarts(pod->init_statuses())};
  }

  const Pod* pod;
  std::array<std::int64_t, 4> before_crowding{};
  std::array<std::int64_t, 3> after_crowding{};
};

// By node: the active pods of this set, and of the others that have its owner.
std::map<std::string, std::int64_t> crowding_of(const PodSet& set, const Pods& active, const Cluster& cluster) {
  std::map<std::string, std::int64_t> crowding;
  for (const Pod* pod : active) ++crowding[pod->node];
  for (const ReplicaSet* sibling : cluster.dependents<ReplicaSet>(set.controller.uid)) {
    for (const Pod* pod : sibling == &set ? Pods{} : cluster.dependents<Pod>(sibling->uid))
      crowding[pod->node] += pod->is_active() ? 1 : 0;
  }
  return crowding;
}

void scale_down(const PodSet& set, Pods active, std::int64_t surplus, const ClusterView& view, Plan& plan) {
  const bool oldest_first = set.annotation("podkeeper/scale-down").text() == "oldest";
  auto crowding = crowding_of(set, active, view.cluster);
  std::ranges::sort(active, [&](const Pod* left, const Pod* right) {
    return oldest_first ? left->uid < right->uid : left->uid > right->uid;
  });
  std::vector<Rank> ranks;
  for (const Pod* pod : active) ranks.emplace_back(pod, oldest_first, view.now.wall);
  std::ranges::stable_sort(ranks, {},
                           [](const Rank& rank) { return std::pair{rank.before_crowding, rank.after_crowding}; });
  // Only the first pod of each node can be the next to go, and only its node's crowding changes by it.
  std::map<std::string, std::deque<std::size_t>> by_node;
  for (std::size_t index = 0; index < ranks.size(); ++index) by_node[ranks[index].pod->node].push_back(index);
  std::set<std::tuple<decltype(Rank::before_crowding), std::int64_t, std::size_t>> candidates;
  const auto offer_next = [&](const std::string& node) {
    std::deque<std::size_t>& queue = by_node[node];
    if (queue.empty()) return;
    candidates.emplace(ranks[queue.front()].before_crowding, -crowding[node], queue.front());
    queue.pop_front();
  };
  for (const auto& [node, queue] : by_node) offer_next(node);
  for (; surplus > 0; --surplus) {
    const Pod& victim = *ranks[std::get<2>(candidates.extract(candidates.begin()).value())].pod;
    delete_pod(victim, plan);
    --crowding[victim.node];
    offer_next(victim.node);
  }
}

bool forbids_overlap(const PodSet& set, const Cluster& cluster) {
  const auto* deployment = cluster.find_uid<PodSet>(set.controller.uid);
  return deployment != nullptr && deployment->recreates;
}

bool is_handed_over(const Pod& pod, const Cluster& cluster) {
  return pod.condition("DisruptionTarget").reason == Roll::kReason && pod.may_have_processes() &&
         is_on_ready_node(pod, cluster);
}

// The latest few failed pods stay to be looked at. Those that a node shutdown ended show no fault, and all go.
void clear_failed(Pods pods, Plan& plan) {
  std::ranges::sort(pods, std::greater{}, &StoredObject::uid);
  std::size_t kept = 0;
  for (const Pod* pod : pods) {
    if (!pod->is_finished() || pod->is_deleting()) continue;
    if (pod->was_stopped_or_refused_by_shutdown() || ++kept > kFailedPodsKept) plan.remove(*pod);
  }
}

Plan control_replica_set(const StoredObject& object, const ClusterView& view) {
  const auto& set = as<ReplicaSet>(object);
  Plan plan;
  const Pods pods = gather<Pod>(set, view.cluster, plan);
  Pods active;
  // A pod on a node that shuts down is replaced at once, and is not deleted: it stops in its tier, and counts again if
  // the shutdown is cancelled. Under Recreate it counts until it has stopped, as does one that a roll hands over.
  const bool awaits_stops = forbids_overlap(set, view.cluster);
  const Roll* roll = Roll::under_way(view.cluster);
  const auto replaced = roll != nullptr ? roll->replaced_pods() : std::set<std::string_view>{};
  std::ranges::copy_if(pods, std::back_inserter(active), [&](const Pod* pod) {
    return pod->is_active() && !replaced.contains(pod->uid) &&
           (awaits_stops || (!is_leaving(*pod, view.cluster) && !pod->is_withdrawn()));
  });
  const Refusals refusals = Refusals::among(pods, view);
  std::int64_t missing = set.is_deleting() ? 0 : set.replicas - std::ssize(active);
  for (const Pod* pod : pods) {
    if (awaits_stops && missing > 0 && pod->is_deleting() && is_handed_over(*pod, view.cluster)) --missing;
  }

  if (missing < 0) scale_down(set, active, std::min(-missing, kLargestBatch), view, plan);
  if (missing > 0 && refusals.wait > 0s) plan.look_again_in(refusals.wait);
  for (std::int64_t count = 0; count < std::min(missing, kLargestBatch) && refusals.wait == 0s; ++count)
    create_pod(pod_from(set, set.key.name + "-"), refusals, plan);
  clear_failed(pods, plan);

  const auto serves = [&](const Pod* pod) { return is_available(*pod, set, view, plan); };
  json::object status{{"replicas", std::ssize(active)}, {"fullyLabeledReplicas", std::ssize(active)}};
  status["readyReplicas"] = std::ranges::count_if(active, &Pod::is_ready);
  status["availableReplicas"] = std::ranges::count_if(active, serves);
  refusals.report(set, std::move(status), view.now.wall, plan);
  return plan;
}

// Any set of its namespace may adopt a pod that has no controller.
void wake_adopting_sets(const Change& change, const ClusterView& view, Wakes& wakes) {
  if (change.after && !change.after->controller && change.is_essential())
    wakes.add(view.cluster.list<ReplicaSet>(change.after->key.ns));
}

void wake_sets_for_roll(const Change& change, const ClusterView& view, Wakes& wakes) {
  for (const StoredObjectPtr& roll : {change.before, change.after}) {
    for (const std::string_view uid : roll ? as<Roll>(*roll).replaced_pods() : std::set<std::string_view>{}) {
      if (const StoredObject* pod = view.cluster.find_uid(uid)) wakes.add(view.cluster.find_uid(pod->controller.uid));
    }
  }
}

}  // namespace

extern constinit const KindHandler kReplicaSetHandler{
    .kind = "ReplicaSet",
    .make = make_as<ReplicaSet>,
    .fixed_fields = "spec.selector",
    .control = control_replica_set,
    .triggers = {{"Pod", wake_adopting_sets},
                 {"PriorityClass", wake_all<ReplicaSet>},
                 {Roll::kKind, wake_sets_for_roll}},
};

}  // namespace podkeeper::coordinator
