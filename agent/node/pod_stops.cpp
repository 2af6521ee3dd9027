// The part of Node that says when a pod is to stop, and why.
#include <fmt/core.h>

#include "agent/lifecycle/pod_history.h"
#include "agent/node/node.h"
#include "agent/node/node_shutdown.h"

namespace podkeeper::agent {
namespace {

std::string_view explain(StopCause cause, const Pod& pod, bool has_successor) {
  switch (cause) {
    case StopCause::kShutdown: return "the node is shutting down";
    case StopCause::kRemoved:
      if (pod.assigned) return "it has been deleted";
      return has_successor ? "its manifest has changed" : "its manifest has been removed";
    case StopCause::kEvicted: return "it has been evicted";
    case StopCause::kDeadline: return "its active deadline has passed";
    case StopCause::kFinished: return "only its sidecars are left";
    case StopCause::kRenumbered: return "the node has a new range, and it needs an address from that";
    case StopCause::kRefused:
    case StopCause::kUnhealthy: break;
  }
  return "it is unhealthy";
}

}  // namespace

shutdown::Plan Node::plan_shutdown() const {
  std::vector<shutdown::Member> members;
  for (const auto& [uid, pod] : pods_) {
    if (pod.may_have_processes()) members.push_back(shutdown_member(pod));
  }
  return shutdown::make_plan(facts_.settings.shutdown, std::move(members));
}

void Node::begin_shutdown(shutdown::Cause cause, Moment now) {
  if (is_shutting_down()) return;
  shutdown_.emplace(shutdown::Report{cause, facts_.boot_id, now.monotonic, now.wall, plan_shutdown()});
  touch_all();
}

void Node::cancel_shutdown(Instant now) {
  if (!shutdown_ || shutdown_->report().cancelled) return;
  shutdown_->cancel(now);
  touch_all();
}

void Node::begin_stop(Pod& pod, const StopOrder& order, Moment now) {
  pod.stop = order;
  ++pod.revision;
  if (!std::ranges::any_of(pod.containers, &ContainerState::alive)) return;
  pod.stopping_since = order.began;
  pod.note({now.wall, false, "Killing",
            fmt::format("Stopping the pod: {}", explain(order.cause, pod, current_.contains(pod.spec.key)))});
  begin_withdrawal(pod, now);
}

void Node::update_stop_order(Pod& pod, Moment now) {
  if (is_shutting_down()) {
    follow_shutdown(pod, now);
  } else if (pod.retired && !pod.stop && !must_await_successor(pod)) {
    begin_stop(pod, {now.monotonic, StopCause::kRemoved, pod.removal_grace}, now);
  } else if (!pod.retired && ((pod.stops_for(StopCause::kShutdown) && !pod.may_have_processes()) ||
                              (pod.stops_for(StopCause::kRenumbered) && pod.shim == ShimState::kAbsent))) {
    revive(pod);
  } else if (!pod.retired && pod.stops_for(StopCause::kShutdown) && pod.is_being_withdrawn() && !pod.is_final) {
    // The shutdown was cancelled before the pod had heard of it.
    pod.stop.reset();
    ++pod.revision;
  }
  if (pod.stop) return;
  if (pod.finished()) {
    if (std::ranges::any_of(pod.containers, &ContainerState::alive))
      begin_stop(pod, {now.monotonic, StopCause::kFinished}, now);
  } else if (pod.expires_at && *pod.expires_at <= now.monotonic && pod.shim != ShimState::kAwaited) {
    pod.note({now.wall, true, "DeadlineExceeded", kDeadlineMessage});
    begin_stop(pod, {now.monotonic, StopCause::kDeadline}, now);
  } else if (pod.shim == ShimState::kPresent && pod.spec.has_own_address && network_.range &&
             !network_.holds(pod.address)) {
    begin_stop(pod, {now.monotonic, StopCause::kRenumbered}, now);
  }
}

// On a full disk the successor cannot be recorded, and so could not start.
bool Node::must_await_successor(const Pod& pod) const {
  const auto successor = current_.find(pod.spec.key);
  return !pod.assigned && successor != current_.end() && pods_.at(successor->second).saved_revision == 0 &&
         occupying_.contains(pod.uid) && pod.may_have_processes();
}

// A pod keeps its place in the order even if its manifest is removed meanwhile.
void Node::follow_shutdown(Pod& pod, Moment now) {
  std::optional<shutdown::Turn> turn;
  if (shutdown_->includes(pod.uid)) {
    turn = shutdown_->turn_of(pod.uid);
  } else if (pod.admitted && !pod.stop && !pod.completed()) {
    turn = {now.monotonic, now.monotonic + pod.spec.grace, now.monotonic + pod.spec.grace};
  }
  if (turn && !pod.stop) {
    begin_stop(
        pod,
        {.began = turn->began, .cause = StopCause::kShutdown, .node_deadline = turn->kill_by, .turn_ends = turn->ends},
        now);
  } else if (turn && turn->kill_by < pod.stop->node_deadline.value_or(Instant::max())) {
    pod.stop->node_deadline = turn->kill_by;
    pod.stop->turn_ends = turn->ends;
    ++pod.revision;
  }
}

}  // namespace podkeeper::agent
