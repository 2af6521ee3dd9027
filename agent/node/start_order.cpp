#include "agent/node/start_order.h"

#include "agent/lifecycle/pod_status.h"

namespace podkeeper::agent {
namespace {

constexpr const char* kAwaitingTurn = "AwaitingHigherPriority";

bool is_to_run(const Pod& pod) { return !pod.is_retired() && !pod.completed_for_good(); }

// One that is still stopping from a cancelled shutdown is ready only until it has stopped.
bool is_up(const Pod& pod) { return !pod.stop() && is_ready(pod); }

}  // namespace

void StartOrder::restore(const PodRecord& record) {
  if (record.boot_id != facts_.boot_id) return;
  has_pod_of_this_boot_ = true;
  joined_.insert(record.uid);
  if (record.turn) began_ = std::max(record.turn->start_up_began, began_.value_or(Instant{}));
}

void StartOrder::restore(const shutdown::History& history, Moment now) {
  const shutdown::BootRecord record = history.record_for(facts_.boot(now.wall));
  if (history.last_boot ? record.runs_pods : has_pod_of_this_boot_) return;
  const auto& report = history.report;
  begin(report && !report->cancelled && record.is_latest(*report) ? &*report : nullptr, now.monotonic);
  // On a node's very first start, only its directory can say what is to come.
  expects_declared_sets_ = !history.last_boot && pods_.size() == 0 && !facts_.has_joined;
}

void StartOrder::begin(const shutdown::Report* last_shutdown, Instant now) {
  end();
  began_ = now;
  coordinator_deadline_ = now + kCoordinatorTimeout;
  std::map<std::int64_t, std::size_t> stopped;
  for (const auto& [uid, pod] : pods_) {
    if (pod.is_of_a_set() && is_to_run(pod)) ++expected_[pod.spec.priority.value_or(0)];
  }
  pods_.mark_all_dirty();
  if (last_shutdown == nullptr) return;
  for (const shutdown::Member& member : last_shutdown->plan.members()) {
    if (member.is_of_a_set)
      expected_[member.priority] = std::max(expected_[member.priority], ++stopped[member.priority]);
  }
}

void StartOrder::end() {
  began_.reset();
  coordinator_deadline_.reset();
  is_answered_ = false;
  joined_.clear();
  unannounced_.clear();
  expected_.clear();
  arrived_.clear();
}

// A pod that the node cannot start at all holds back no other. It joins when it can, if the start-up is still on.
bool StartOrder::may_join(const Pod& pod) const {
  return began_ && !shutdown_.is_under_way() && declared_.is_complete() && !joined_.contains(pod.uid()) &&
         is_to_run(pod) && ((pod.is_admitted() && !pod.live.wait_reason) || !pod.live.predecessors.empty());
}

std::optional<Instant> StartOrder::update(Pod& pod, Moment now) {
  const std::string& uid = pod.uid();
  const std::optional<StartTurn>& turn = pod.record().turn;
  if (!began_ && !turn) return std::nullopt;
  if (const auto known = priorities_.extract(uid)) {
    waiting_.erase({known.mapped(), uid});
    in_turn_.erase({known.mapped(), uid});
  }
  const std::int64_t priority = pod.record().priority.value_or(0);
  arrived_[priority].erase(uid);
  if (pod.is_of_a_set() && is_to_run(pod) && (pod.record().is_confirmed || !pod.is_movable()))
    arrived_[priority].insert(uid);

  if (may_join(pod)) {
    joined_.insert(uid);
    // A pod that the shutdown has spared is never held back, though others wait for it to be ready.
    const bool is_running = pod.is_any_alive() && !pod.stop();
    if (!is_up(pod))
      pod.edit().turn = StartTurn{*began_, is_running ? std::optional{now.monotonic + kLongestTurn} : std::nullopt};
    unannounced_.insert(uid);
  }
  if (turn && is_turn_over(pod, now)) pod.edit().turn.reset();
  if (!turn) return std::nullopt;

  priorities_[uid] = priority;
  (turn->ends ? in_turn_ : waiting_).emplace(priority, uid);
  if (!turn->ends && !pod.live.wait_reason)
    pod.live.wait_reason = WaitReason{kAwaitingTurn, "It starts once the pods of higher priority are ready"};
  return std::min(turn->ends.value_or(Instant::max()), turn->start_up_began + kLongestStartUp);
}

bool StartOrder::is_turn_over(Pod& pod, Moment now) const {
  const StartTurn turn = pod.record().turn.value();
  if (turn.start_up_began != began_ || shutdown_.is_under_way() || !is_to_run(pod) ||
      now.monotonic >= turn.start_up_began + kLongestStartUp)
    return true;
  if (is_up(pod)) {
    if (is_reachable(pod)) return true;
    if (turn.ends.value_or(Instant::max()) > now.monotonic + kCoordinatorLag)
      pod.edit().turn.value().ends = now.monotonic + kCoordinatorLag;
  }
  if (now.monotonic < turn.ends.value_or(Instant::max())) return false;
  if (!is_up(pod) && !waiting_.empty() && waiting_.rbegin()->first < pod.record().priority)
    pod.warn(now, "NotAwaited", "It is not ready in time, so the pods of lower priority wait for it no longer");
  return true;
}

// Whether the coordinator has nothing more to do about a ready pod: the next ordinal of its set may be yet to come, and
// its clients would find it through a Service. The node cannot tell which Services select a pod until they list it.
bool StartOrder::is_reachable(const Pod& pod) const {
  if (pod.is_of_a_set() && lacks_pods(pod.record().priority.value_or(0))) return false;
  const NetworkView& network = network_.view();
  if (!network.is_wanted || network.services.size() == network.services.count(api::api_service_key())) return true;
  return network_.are_rules_current() && std::ranges::any_of(network.services, [&](const auto& entry) {
           return std::ranges::count(entry.second.endpoints, pod.uid(), &api::ServiceEndpoint::pod) > 0;
         });
}

bool StartOrder::lacks_pods(std::int64_t priority) const {
  const auto expected = expected_.find(priority);
  const auto arrived = arrived_.find(priority);
  return expected != expected_.end() && expected->second > (arrived == arrived_.end() ? 0 : arrived->second.size());
}

std::optional<std::int64_t> StartOrder::highest_expected() const {
  for (const auto& [priority, count] : std::views::reverse(expected_)) {
    if (coordinator_deadline_ && lacks_pods(priority)) return priority;
  }
  return std::nullopt;
}

void StartOrder::advance(Moment now) {
  if (!began_ || shutdown_.is_under_way()) return end();
  if (coordinator_deadline_ && is_answered_) keep_earliest(coordinator_deadline_, now.monotonic + kCoordinatorLag);
  if (coordinator_deadline_ <= now.monotonic) coordinator_deadline_.reset();
  if (!declared_.is_complete()) return;
  if (std::exchange(expects_declared_sets_, false)) expected_ = declared_.replicas_by_priority();

  const Pod* first = in_turn_.empty() ? nullptr : &pods_.at(in_turn_.begin()->second);
  if (first != nullptr && is_up(*first) && is_reachable(*first)) {
    pods_.mark_dirty(first->uid());
    return;
  }
  const std::optional<std::int64_t> expected = highest_expected();
  if (first == nullptr && waiting_.empty() && !expected) return end();

  std::optional<std::int64_t> highest = expected;
  for (const Places* places : {&in_turn_, &waiting_}) {
    if (!places->empty()) highest = std::max(highest, std::optional{places->begin()->first});
  }
  for (const auto& [priority, uid] : waiting_) {
    if (priority < highest) break;
    pods_.mark_dirty(uid).edit().turn.value().ends = now.monotonic + kLongestTurn;
  }
  if (pods_.has_dirty()) return;
  announce_waits(first != nullptr && in_turn_.begin()->first == highest
                     ? first->spec.display_name() + ", which has a higher priority, to be ready"
                     : "the coordinator to assign a pod of higher priority",
                 now);
}

void StartOrder::announce_waits(const std::string& cause, Moment now) {
  for (const std::string& uid : std::exchange(unannounced_, {})) {
    if (priorities_.contains(uid) && waiting_.contains({priorities_.at(uid), uid}))
      pods_.mark_dirty(uid).inform(now, kAwaitingTurn, "Waiting for " + cause);
  }
}

}  // namespace podkeeper::agent
