#include <bit>
#include <deque>

#include "api/node/node_protocol.h"
#include "coordinator/kinds/controllers.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/pod_sets.h"
#include "coordinator/rules/services.h"

namespace podkeeper::coordinator {
namespace {

// In one pass; the changes bring on the next.
constexpr std::int64_t kLargestBatch = 500;
constexpr std::size_t kFailedPodsKept = 3;

std::int64_t most_restarts(JsonView statuses) {
  std::int64_t most = 0;
  for (const JsonView container : statuses.items()) most = std::max(most, number_in(container["restartCount"]));
  return most;
}

// The lower goes first, with crowding on its node deciding between the two halves.
struct Rank {
  Rank(const StoredObject* ranked, bool oldest_first, WallTime now) : pod{ranked} {
    const std::string_view phase = pod->status()["phase"].text();
    const auto cost = parse_integer(pod->annotation("controller.kubernetes.io/pod-deletion-cost").text());
    before_crowding = {pod->node.empty() ? 0 : 1, phase == "Running" ? 2 : (phase == "Unknown" ? 1 : 0),
                       pod->is_ready() ? 1 : 0, cost.value_or(0)};
    const Duration ready_for =
        pod->is_ready() && !oldest_first ? now - time_in(pod->condition("Ready")["lastTransitionTime"]) : 0s;
    after_crowding = {static_cast<std::int64_t>(
                          std::bit_width(static_cast<std::uint64_t>(std::max<Duration>(ready_for, 0s).count()))),
                      -most_restarts(pod->status()["containerStatuses"]),
                      -most_restarts(pod->status()["initContainerStatuses"])};
  }

  const StoredObject* pod;
  std::array<std::int64_t, 4> before_crowding{};
  std::array<std::int64_t, 3> after_crowding{};
};

// By node: the active pods of this set, and of the others that have its owner.
std::map<std::string, std::int64_t> crowding_of(const StoredObject& set, const StoredObjects& active,
                                                const Cluster& cluster) {
  std::map<std::string, std::int64_t> crowding;
  for (const StoredObject* pod : active) ++crowding[pod->node];
  for (const StoredObject* sibling : cluster.dependents(set.controller()["uid"].text(), "ReplicaSet")) {
    for (const StoredObject* pod : sibling == &set ? StoredObjects{} : cluster.dependents(sibling->uid, "Pod"))
      crowding[pod->node] += pod->is_active() ? 1 : 0;
  }
  return crowding;
}

void scale_down(const StoredObject& set, StoredObjects active, std::int64_t surplus, const ClusterView& view,
                Plan& plan) {
  const bool oldest_first = set.annotation("podkeeper/scale-down").text() == "oldest";
  auto crowding = crowding_of(set, active, view.cluster);
  std::ranges::sort(active, [&](const StoredObject* left, const StoredObject* right) {
    return oldest_first ? left->uid < right->uid : left->uid > right->uid;
  });
  std::vector<Rank> ranks;
  for (const StoredObject* pod : active) ranks.emplace_back(pod, oldest_first, view.now.wall);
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
    const StoredObject& victim = *ranks[std::get<2>(candidates.extract(candidates.begin()).value())].pod;
    delete_pod(victim, plan);
    --crowding[victim.node];
    offer_next(victim.node);
  }
}

bool forbids_overlap(const StoredObject& set, const Cluster& cluster) {
  const StoredObject* deployment = cluster.find_uid(set.controller()["uid"].text());
  return deployment != nullptr && deployment->spec()["strategy"]["type"].text() == "Recreate";
}

// The latest few stay to be looked at. Those that a node shutdown ended show nothing that is wrong.
void clear_failed(StoredObjects pods, Plan& plan) {
  std::ranges::sort(pods, std::greater{}, &StoredObject::uid);
  std::size_t kept = 0;
  for (const StoredObject* pod : pods) {
    if (!pod->is_finished() || pod->is_deleting()) continue;
    const std::string_view reason = pod->status()["reason"].text();
    if (reason == "Terminated" || reason == api::kShutdownReason || ++kept > kFailedPodsKept) plan.remove(*pod);
  }
}

}  // namespace

Plan control_replica_set(const StoredObject& set, const ClusterView& view) {
  Plan plan;
  const StoredObjects pods = gather(set, "Pod", view, plan);
  StoredObjects active;
  // One that is leaving is replaced at once, and is not deleted: it keeps its turn, and counts again after a cancel.
  // Under Recreate it counts until it has stopped.
  const bool awaits_stops = forbids_overlap(set, view.cluster);
  std::ranges::copy_if(pods, std::back_inserter(active), [&](const StoredObject* pod) {
    return pod->is_active() && (awaits_stops || (!is_leaving(*pod, view.cluster) && !is_withdrawn(*pod)));
  });
  const Refusals refusals = Refusals::among(pods, view);
  const std::int64_t missing = set.is_deleting() ? 0 : number_in(set.spec()["replicas"]) - std::ssize(active);

  if (missing < 0) scale_down(set, active, std::min(-missing, kLargestBatch), view, plan);
  if (missing > 0 && refusals.wait > 0s) plan.look_again_in(refusals.wait);
  for (std::int64_t count = 0; count < std::min(missing, kLargestBatch) && refusals.wait == 0s; ++count) {
    json::value pod = dependent_of(set, "Pod", set.spec()["template"]["metadata"]);
    object_at(pod, "metadata")["generateName"] = set.key.name + "-";
    pod.as_object()["spec"] = set.spec()["template"]["spec"].value();
    create_pod(std::move(pod), refusals, plan);
  }
  clear_failed(pods, plan);

  const auto available =
      std::ranges::count_if(active, [&](const StoredObject* pod) { return is_available(*pod, set, view, plan); });
  plan.set_status(set, refusals.shown_in({{"replicas", std::ssize(active)},
                                          {"fullyLabeledReplicas", std::ssize(active)},
                                          {"readyReplicas", std::ranges::count_if(active, &StoredObject::is_ready)},
                                          {"availableReplicas", available},
                                          {"observedGeneration", set.metadata()["generation"].value()}},
                                         set, view.now.wall));
  return plan;
}

}  // namespace podkeeper::coordinator
