#include "coordinator/maintenance/roll_requests.h"

#include "coordinator/maintenance/impact.h"
#include "coordinator/rules/pod_sets.h"
#include "coordinator/rules/services.h"

namespace podkeeper::coordinator {
namespace {

// A coordinator's machine comes late, so that the roll has proved itself before it has to do without one.
Result<Nodes> nodes_to_reboot(const api::RollRequest& request, const Cluster& cluster) {
  Nodes nodes = request.nodes.empty() ? cluster.nodes() : Nodes{};
  for (const std::string& name : request.nodes) {
    const Node* node = cluster.find_node(name);
    if (node == nullptr) return Error{"there is no node " + quote(name)};
    if (std::ranges::count(nodes, node) == 0) nodes.push_back(node);
  }
  std::erase_if(
      nodes, [&](const Node* node) { return request.if_needed && node->takes_tasks() && !node->health.needs_reboot; });
  if (request.nodes.empty()) {
    std::ranges::stable_sort(nodes, {}, [&](const Node* node) {
      return std::pair{node->key.name == request.last_node, node->health.has_coordinator};
    });
  }
  return nodes;
}

}  // namespace

std::vector<Ailment> ailments_of(const ClusterView& view, Plan& plan) {
  std::vector<Ailment> ailments;
  for (const Node* node : view.cluster.nodes()) {
    if (!node->is_ready()) ailments.push_back({node->key.describe(), "the node " + node->key.name + " to be Ready"});
  }
  for (const auto& [key, wanted, available] : workloads_of(view, plan)) {
    if (available < wanted)
      ailments.push_back({key.describe(), fmt::format("{} to be available, which has {} of {}", key.describe(),
                                                      available, counted(wanted, "pod"))});
  }
  // The old pods of a rollout that is stuck make up the number, but no new one could be replaced.
  for (const ReplicaSet* set : view.cluster.list<ReplicaSet>()) {
    const StoredObject* deployment = view.cluster.find_uid(set->controller.uid);
    const auto serves = [&](const Pod* pod) { return is_available(*pod, *set, view, plan); };
    if (deployment != nullptr && !deployment->is_deleting() &&
        std::ranges::count_if(pods_of(*set, view.cluster), serves) < set->replicas)
      ailments.push_back({deployment->key.describe(), "the rollout of " + deployment->key.describe() + " to finish"});
  }
  return ailments;
}

std::set<std::string> nodes_ahead_in(const api::Roll& roll) {
  std::set<std::string> names;
  for (const api::Turn& turn : roll.turns) {
    if (!turn.is_over()) names.insert(turn.node);
  }
  return names;
}

api::RollAnswer request_roll(const api::RollRequest& request, const ClusterView& view, Plan& plan) {
  const Cluster& cluster = view.cluster;
  if (Roll::under_way(cluster) != nullptr)
    return {.refusal = "a roll is under way; `podkeeper reboot` follows it, and `podkeeper reboot --cancel` ends it"};
  const auto nodes = nodes_to_reboot(request, cluster);
  if (!nodes) return {.refusal = nodes.error().message};

  const WallTime now = view.now.wall;
  api::Roll roll{.id = short_hash(format_rfc3339_nano(now)), .request = request, .began = now, .step_began = now};
  roll.coordinators =
      std::max(std::ssize(view.settings.coordinators), request.allows_outage ? 0 : coordinators_in(cluster));
  for (const Node* node : *nodes) roll.turns.push_back({node->key.name});
  api::RollAnswer answer;
  std::set<std::string> ahead = nodes_ahead_in(roll);
  for (const Node* node : *nodes) {
    answer.plan.push_back(impact_of(*node, means_of(request), view, ahead));
    ahead.erase(node->key.name);
    if (answer.refusal.empty() && !node->is_ready())
      answer.refusal = "the node " + node->key.name + " is not Ready; bring it back, or name only the others";
    if (answer.refusal.empty()) answer.refusal = refusal_of(answer.plan.back(), request, cluster);
  }
  if (!answer.refusal.empty() || request.is_dry_run || nodes->empty()) return answer;

  Plan unused;
  for (const Ailment& ailment : request.allows_outage ? ailments_of(view, unused) : std::vector<Ailment>{})
    roll.excused.push_back(ailment.subject);
  for (const Service* service : cluster.list<Service>()) {
    if (service->selector && is_served(*service, cluster)) roll.gaps.push_back({service->key});
  }
  answer.id = roll.id;
  plan.put(Roll::document_of(roll));
  return answer;
}

void end_roll(api::Roll& roll, api::Roll::Phase phase, std::string why, const ClusterView& view, Plan& plan) {
  if (const auto* job = view.cluster.find<VolumeJob>("", roll.job); job != nullptr && !job->state.is_over())
    plan.patch(*job, {{"state", {{"isCancelled", true}}}});
  roll.phase = phase;
  roll.message = std::move(why);
  roll.ended = view.now.wall;
  roll.relocations.clear();
}

Result<void> cancel_roll(const ClusterView& view, Plan& plan) {
  const Roll* latest = Roll::latest(view.cluster);
  if (latest == nullptr || (latest->state.is_over() && latest->state.phase != api::Roll::Phase::kStopped))
    return Error{"there is no roll to cancel"};
  api::Roll roll = latest->state;
  const auto rebooting = std::ranges::find(roll.turns, api::Turn::Step::kRebooting, &api::Turn::step);
  const std::string note = rebooting != roll.turns.end()
                               ? "the node " + rebooting->node + " has been told to reboot, which cannot be taken back"
                               : "";
  if (!roll.is_over()) end_roll(roll, api::Roll::Phase::kCancelled, note, view, plan);
  roll.phase = api::Roll::Phase::kCancelled;
  plan.put(Roll::document_of(roll));
  return {};
}

}  // namespace podkeeper::coordinator
