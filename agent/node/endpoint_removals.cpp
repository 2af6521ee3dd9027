// The part of Node that takes a stopping pod out of its Services before it is signalled.
#include "agent/node/node.h"

namespace podkeeper::agent {
namespace {

using Step = EndpointRemoval::Step;

// For the other nodes, from the coordinator's last word on the pod. No stop loses a second to one that is unreachable.
constexpr Duration kWithdrawalTimeout = 900ms;
// Where no machine is waiting to go down, a wait for a replacement outlasts the restart of either daemon.
constexpr Duration kLongerPatience = 5s;
constexpr Duration kLongestDrain = 1s;

// Absent if it is no endpoint of any Service.
std::optional<std::vector<int>> served_tcp_ports(const Pod& pod, const NetworkView& network) {
  std::optional<std::vector<int>> ports;
  for (const auto& [key, service] : network.services) {
    const auto own = std::ranges::find(service.endpoints, pod.uid, &api::ServiceEndpoint::pod);
    if (own == service.endpoints.end()) continue;
    if (!ports) ports.emplace();
    for (std::size_t index = 0; index < std::min(service.ports.size(), own->ports.size()); ++index) {
      if (service.ports[index].protocol == "TCP") ports->push_back(own->ports[index]);
    }
  }
  return ports;
}

// However long the waits, a quarter of its time is left for its hook.
Instant latest_release(const Pod& pod) {
  const StopOrder& stop = pod.stop.value();
  Instant last_signal = stop.began + stop.grace.value_or(pod.spec.grace);
  if (stop.node_deadline) last_signal = std::min(last_signal, *stop.node_deadline - runtime::kMinTermWindow);
  return stop.began + (last_signal - stop.began) * 3 / 4;
}

// At a shutdown, what it could wait and still have all its grace within its turn. An eviction has no time but the
// grace, and spares half.
Instant end_of_spare_time(const Pod& pod) {
  const StopOrder& stop = pod.stop.value();
  const Duration grace = stop.grace.value_or(pod.spec.grace);
  const Instant turn_ends = stop.turn_ends.value_or(stop.node_deadline.value_or(Instant::max()));
  const Instant in_shutdown = turn_ends - grace - runtime::kMinTermWindow;
  return stop.cause == StopCause::kShutdown ? in_shutdown : std::min(in_shutdown, stop.began + grace / 2);
}

}  // namespace

void Node::begin_withdrawal(Pod& pod, Moment now) {
  // An earlier agent may have passed the stop on, and died before it wrote that down.
  const auto is_serving = [](const ContainerState& container) {
    return container.running() && !container.current->stop;
  };
  if (std::ranges::none_of(pod.containers, is_serving) || !served_tcp_ports(pod, network_)) return;
  pod.stop.value().endpoint_removal = EndpointRemoval{.until = now.monotonic + kWithdrawalTimeout};
  update_presence(pod);
}

void Node::take_word_on_withdrawals(const api::NetworkUpdate& news, Moment now) {
  for (const std::string& uid : news.dropped_pods) {
    if (withdrawing_.contains(uid)) touch(uid).stop->endpoint_removal->is_dropped = true;
  }
  for (const std::string& uid : news.needed_pods) {
    if (!withdrawing_.contains(uid) || now.monotonic >= end_of_spare_time(pods_.at(uid))) continue;
    Pod& pod = touch(uid);
    EndpointRemoval& endpoint_removal = pod.stop->endpoint_removal.value();
    endpoint_removal.until = std::min(now.monotonic + (is_shutting_down() ? kWithdrawalTimeout : kLongerPatience),
                                      end_of_spare_time(pod) + kWithdrawalTimeout);
    if (pod.stops_for(StopCause::kShutdown)) pod.stop->began = now.monotonic;
    ++pod.revision;
    if (!std::exchange(endpoint_removal.is_needed, true))
      pod.note({now.wall, false, "AwaitingReplacement",
                "It is the last of its Service, and serves on until its replacement is ready"});
  }
}

void Node::lose_touch() {
  is_in_touch_ = false;
  touched_.insert(withdrawing_.begin(), withdrawing_.end());
}

void Node::advance_withdrawal(Pod& pod, Moment now, Actions& actions) {
  withdrawing_.erase(pod.uid);
  if (!pod.is_being_withdrawn()) return;
  EndpointRemoval& endpoint_removal = pod.stop->endpoint_removal.value();
  endpoint_removal.until = std::min(endpoint_removal.until, latest_release(pod));
  const auto is_over = [&] { return now.monotonic >= endpoint_removal.until || !pod.may_have_processes(); };
  if (endpoint_removal.step == Step::kLeavingRules) {
    const bool is_out_here = !network_.is_wanted || applied_revision_ == network_revision_;
    if (!endpoint_removal.is_dropped && !is_over() && (is_in_touch_ || endpoint_removal.is_needed || !is_out_here)) {
      withdrawing_.insert(pod.uid);
      return;
    }
    if (!endpoint_removal.is_dropped && pod.may_have_processes()) {
      pod.note({now.wall, true, "NotWithdrawn",
                endpoint_removal.is_needed ? "It can wait no longer for its replacement"
                                           : "Not every node has confirmed that it sends the pod no new connection"});
      // A coordinator that is there answers at once, with the changed endpoint. The next pod need not wait for it
      // again.
      if (last_heard_ <= pod.stop->began && now.monotonic - pod.stop->began >= kWithdrawalTimeout / 2)
        is_in_touch_ = false;
    }
    endpoint_removal = {Step::kDraining, std::min(now.monotonic + kLongestDrain, latest_release(pod))};
    ++pod.revision;
  }
  const std::vector<int> ports = served_tcp_ports(pod, network_).value_or(std::vector<int>{});
  if (endpoint_removal.is_drained || is_over() || ports.empty()) {
    endpoint_removal = {Step::kOver, now.monotonic};
    ++pod.revision;
  } else if (pod.shim == ShimState::kPresent && !std::exchange(endpoint_removal.is_drain_requested, true)) {
    actions.push_back({pod.uid, AwaitDrain{{ports, endpoint_removal.until}}});
  }
}

}  // namespace podkeeper::agent
