#include "coordinator/node_link/endpoint_removals.h"

#include "coordinator/rules/node_health.h"
#include "coordinator/rules/services.h"

namespace podkeeper::coordinator {
namespace {

// How often a node is told again that a pod is still needed. It is well within the time that the node waits.
constexpr Duration kReminderPeriod = 250ms;

// A machine that has stopped all its pods may be off by now, with no further report.
bool is_awaited(const Node& node, const Cluster& cluster) {
  return !node.is_silent() &&
         !(node.is_shutting_down() && std::ranges::all_of(cluster.pods_on(node.key.name), &Pod::is_finished));
}

}  // namespace

void EndpointRemovals::take(const std::string& node, const std::vector<std::string>& pods) {
  std::erase_if(requests_, [&](const auto& entry) {
    return entry.second.node == node && std::ranges::count(pods, entry.first) == 0;
  });
  for (const std::string& uid : pods) requests_.try_emplace(uid, Request{node});
}

void EndpointRemovals::advance(const std::map<std::string, AssignmentStream*>& streams, const ClusterView& view,
                               bool settled) {
  std::erase_if(requests_, [&](const auto& entry) { return !streams.contains(entry.second.node); });
  const std::int64_t new_round = last_round_ + 1;
  for (auto& [uid, request] : requests_) {
    if (request.round != 0) continue;
    const Pod* pod = view.cluster.find_uid<Pod>(uid);
    const bool is_needed =
        settled ? pod != nullptr && pod->node == request.node && should_await_replacement(*pod, view.cluster)
                : request.remind_at.has_value();
    // Once more when the wait ends, since the other nodes' time to answer counts from then.
    if (is_needed ? request.remind_at <= view.now.monotonic : request.remind_at.has_value()) {
      streams.at(request.node)->network().send_needed(uid);
      request.remind_at = is_needed ? std::optional{view.now.monotonic + kReminderPeriod} : std::nullopt;
    }
    if (settled && !is_needed) request.round = last_round_ = new_round;
  }

  std::int64_t answered = last_round_;
  for (const Node* node : requests_.empty() ? Nodes{} : view.cluster.nodes()) {
    const auto found = streams.find(node->key.name);
    if (found == streams.end()) {
      // It may be about to connect again.
      if (node->is_ready()) answered = 0;
      continue;
    }
    found->second->network().ask_for(last_round_);
    if (is_awaited(*node, view.cluster)) answered = std::min(answered, found->second->network().answered_round());
  }
  std::erase_if(requests_, [&](const auto& entry) {
    const bool is_dropped = entry.second.round != 0 && entry.second.round <= answered;
    if (is_dropped) streams.at(entry.second.node)->network().send_dropped(entry.first);
    return is_dropped;
  });
}

std::optional<Instant> EndpointRemovals::next_wake() const {
  std::optional<Instant> wake;
  for (const auto& [uid, request] : requests_) keep_earliest(wake, request.remind_at);
  return wake;
}

}  // namespace podkeeper::coordinator
