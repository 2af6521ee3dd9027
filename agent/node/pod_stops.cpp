#include "agent/node/pod_stops.h"

#include "agent/lifecycle/pod_history.h"

namespace podkeeper::agent {
namespace {

std::string explain(StopCause cause, const Pod& pod, bool has_successor) {
  switch (cause) {
    case StopCause::kShutdown: return "the node is shutting down";
    case StopCause::kRemoved:
      if (pod.is_assigned()) return "it has been deleted";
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

// Whether every app container has exited with 0 before anything told it to stop.
bool has_done_its_work(const Pod& pod) {
  for (std::size_t index = 0; index < pod.container_count(); ++index) {
    const auto& run = pod.container(index).current;
    if (pod.spec.containers[index].role == Role::kApp && (!run || run->exit_code != 0 || run->stop)) return false;
  }
  return pod.finished();
}

}  // namespace

void PodStops::begin_stop(Pod& pod, const StopOrder& order, Moment now) {
  pod.edit().stop = order;
  if (!pod.is_any_alive()) return;
  pod.live.stopping_since = order.began;
  pod.inform(now, "Killing",
             "Stopping the pod: " + explain(order.cause, pod, declared_.current(pod.spec.key) != nullptr));
  removals_.begin(pod, now);
}

void PodStops::update_stop_order(Pod& pod, Moment now) {
  if (shutdown_.is_under_way()) follow_shutdown(pod, now);
  // Otherwise it would count as cut short, and its Job would do the work again.
  if (pod.stops_for(StopCause::kShutdown) && !pod.record().is_final && has_done_its_work(pod))
    pod.edit().stop->cause = StopCause::kFinished;
  if (!shutdown_.is_under_way()) follow_pod(pod, now);
  if (!pod.stop()) stop_if_over(pod, now);
}

void PodStops::follow_pod(Pod& pod, Moment now) {
  if (pod.is_retired() && !pod.stop() && !must_await_successor(pod)) {
    begin_stop(pod, {now.monotonic, StopCause::kRemoved, pod.record().removal_grace}, now);
  } else if (!pod.is_retired() && ((pod.stops_for(StopCause::kShutdown) && !pod.may_have_processes()) ||
                                   (pod.stops_for(StopCause::kRenumbered) && pod.live.shim == ShimState::kAbsent))) {
    resume(pod);
  } else if (!pod.is_retired() && pod.stops_for(StopCause::kShutdown) && pod.is_leaving_services() &&
             !pod.record().is_final) {
    // The shutdown was cancelled before any hook or signal reached the pod.
    pod.edit().stop.reset();
  }
}

void PodStops::stop_if_over(Pod& pod, Moment now) {
  if (pod.finished()) {
    if (pod.is_any_alive()) begin_stop(pod, {now.monotonic, StopCause::kFinished}, now);
  } else if (pod.record().expires_at && *pod.record().expires_at <= now.monotonic && !pod.awaits_shim()) {
    pod.warn(now, "DeadlineExceeded", kDeadlineMessage);
    begin_stop(pod, {now.monotonic, StopCause::kDeadline}, now);
  } else if (pod.has_shim() && pod.spec.has_own_address && network_.range && !network_.holds(pod.record().address)) {
    begin_stop(pod, {now.monotonic, StopCause::kRenumbered}, now);
  }
}

// On a full disk the successor cannot be recorded, and so could not start.
bool PodStops::must_await_successor(const Pod& pod) const {
  const Pod* successor = pod.is_assigned() ? nullptr : declared_.current(pod.spec.key);
  return successor != nullptr && successor->saved_revision() == 0 && pods_.occupying().contains(pod.uid()) &&
         pod.may_have_processes();
}

// A pod keeps its place in the order even if its manifest is removed meanwhile.
void PodStops::follow_shutdown(Pod& pod, Moment now) {
  const auto window = shutdown_.stop_window_of(pod, now.monotonic);
  if (window && !pod.stop()) {
    StopOrder order{window->began, StopCause::kShutdown};
    order.node_deadline = window->kill_by;
    order.window_ends = window->ends;
    begin_stop(pod, order, now);
  } else if (window && window->kill_by < pod.stop()->node_deadline.value_or(Instant::max())) {
    pod.edit().stop->node_deadline = window->kill_by;
    pod.edit().stop->window_ends = window->ends;
  }
}

}  // namespace podkeeper::agent
