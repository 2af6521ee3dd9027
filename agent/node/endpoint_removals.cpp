#include "agent/node/endpoint_removals.h"

namespace podkeeper::agent {
namespace {

using Step = EndpointRemoval::Step;

// How long a stopping pod waits for the other nodes to stop sending it connections, counted from the coordinator's last
// message about it. An unreachable node thus delays a stop by less than a second.
constexpr Duration kRemovalTimeout = 900ms;
// The same while it waits for a replacement, unless the node is shutting down. It outlasts a restart of either daemon.
constexpr Duration kReplacementTimeout = 5s;
constexpr Duration kLongestDrain = 1s;

// Absent if it is no endpoint of any Service.
std::optional<std::vector<int>> served_tcp_ports(const Pod& pod, const NetworkView& network) {
  std::optional<std::vector<int>> ports;
  for (const auto& [key, service] : network.services) {
    const auto own = std::ranges::find(service.endpoints, pod.uid(), &api::ServiceEndpoint::pod);
    if (own == service.endpoints.end()) continue;
    if (!ports) ports.emplace();
    for (std::size_t index = 0; index < std::min(service.ports.size(), own->ports.size()); ++index) {
      if (service.ports[index].protocol == "TCP") ports->push_back(own->ports[index]);
    }
  }
  return ports;
}

// When the removal ends at the latest: a quarter of the pod's time is always left for its preStop hook.
Instant latest_release(const Pod& pod) {
  const StopOrder& stop = pod.stop().value();
  Instant last_signal = stop.began + stop.grace.value_or(pod.spec.grace);
  if (stop.node_deadline) last_signal = std::min(last_signal, *stop.node_deadline - runtime::kMinTermWindow);
  return stop.began + (last_signal - stop.began) * 3 / 4;
}

// Until when the pod may wait for a replacement. In a shutdown, for as long as all its grace still fits in its stop
// window. Any other stop has no time but the grace, and spares half of that.
Instant end_of_spare_time(const Pod& pod) {
  const StopOrder& stop = pod.stop().value();
  const Duration grace = stop.grace.value_or(pod.spec.grace);
  const Instant window_ends = stop.window_ends.value_or(stop.node_deadline.value_or(Instant::max()));
  const Instant in_shutdown = window_ends - grace - runtime::kMinTermWindow;
  return stop.cause == StopCause::kShutdown ? in_shutdown : std::min(in_shutdown, stop.began + grace / 2);
}

}  // namespace

void EndpointRemovals::begin(Pod& pod, Moment now) {
  // An earlier agent may have passed the stop on, and died before it wrote that down.
  const auto is_serving = [](const ContainerState& container) {
    return container.running() && !container.current->stop;
  };
  if (std::ranges::none_of(pod.record().containers, is_serving) || !served_tcp_ports(pod, network_.view())) return;
  pod.edit().stop.value().endpoint_removal = EndpointRemoval{.until = now.monotonic + kRemovalTimeout};
  pod.live.removal = {};
  network_.update_endpoint(pod);
}

void EndpointRemovals::coordinator_answered(const std::optional<api::NetworkUpdate>& update, Moment now) {
  is_connected_ = true;
  last_answer_ = now.monotonic;
  if (!update) return;
  for (const std::string& uid : update->dropped_pods) {
    if (waiting_.contains(uid)) pods_.mark_dirty(uid).live.removal.is_dropped = true;
  }
  for (const std::string& uid : update->needed_pods) {
    if (!waiting_.contains(uid) || now.monotonic >= end_of_spare_time(pods_.at(uid))) continue;
    Pod& pod = pods_.mark_dirty(uid);
    StopOrder& stop = pod.edit().stop.value();
    EndpointRemoval& removal = stop.endpoint_removal.value();
    removal.until = std::min(now.monotonic + (shutdown_.is_under_way() ? kRemovalTimeout : kReplacementTimeout),
                             end_of_spare_time(pod) + kRemovalTimeout);
    if (stop.cause == StopCause::kShutdown) stop.began = now.monotonic;
    if (!std::exchange(removal.is_needed, true))
      pod.inform(now, "AwaitingReplacement",
                 "It is the last of its Service, and serves on until its replacement is ready");
  }
}

void EndpointRemovals::coordinator_lost() {
  is_connected_ = false;
  pods_.mark_dirty(waiting_);
}

void EndpointRemovals::advance(Pod& pod, Moment now, Actions& actions) {
  waiting_.erase(pod.uid());
  if (!pod.is_leaving_services()) return;
  const EndpointRemoval& removal = pod.stop()->endpoint_removal.value();
  RemovalProgress& progress = pod.live.removal;
  if (const Instant latest = latest_release(pod); latest < removal.until)
    pod.edit().stop->endpoint_removal->until = latest;
  const auto is_over = [&] { return now.monotonic >= removal.until || !pod.may_have_processes(); };

  if (removal.step == Step::kLeavingRules) {
    if (!progress.is_dropped && !is_over() && (is_connected_ || removal.is_needed || !network_.are_rules_current())) {
      waiting_.insert(pod.uid());
      return;
    }
    if (!progress.is_dropped && pod.may_have_processes()) {
      pod.warn(now, "NotWithdrawn",
               removal.is_needed ? "It can wait no longer for its replacement"
                                 : "Not every node has confirmed that it sends the pod no new connection");
      // A coordinator that is up answers at once, with the changed endpoint. If it has not, the next pod need not wait.
      if (last_answer_ <= pod.stop()->began && now.monotonic - pod.stop()->began >= kRemovalTimeout / 2)
        is_connected_ = false;
    }
    pod.edit().stop->endpoint_removal =
        EndpointRemoval{Step::kDraining, std::min(now.monotonic + kLongestDrain, latest_release(pod))};
    progress = {};
  }

  const std::vector<int> ports = served_tcp_ports(pod, network_.view()).value_or(std::vector<int>{});
  if (progress.is_drained || is_over() || ports.empty()) {
    pod.edit().stop->endpoint_removal = EndpointRemoval{Step::kOver, now.monotonic};
  } else if (pod.has_shim() && !std::exchange(progress.is_drain_requested, true)) {
    actions.push_back({pod.uid(), AwaitDrain{{ports, removal.until}}});
  }
}

}  // namespace podkeeper::agent
