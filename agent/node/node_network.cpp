#include "agent/node/node_network.h"

#include "agent/lifecycle/pod_status.h"

namespace podkeeper::agent {

namespace {

// A daemon that never gets ready must not keep the node from serving every other load balancer.
constexpr Duration kLongestArrival = 2min;

}  // namespace

NodeNetwork::NodeNetwork(const NodeFacts& facts, PodTable& pods) : facts_{facts}, pods_{pods} {
  const api::NetworkSettings& settings = facts_.settings.network;
  apply({api::ClusterNetwork::of(settings, facts_.has_joined ? "" : settings.node_range(0).text())}, true);
}

void NodeNetwork::apply(const api::NetworkUpdate& update, bool is_whole) {
  if (is_whole) {
    view_.services.clear();
    rounds_.clear();
  }
  for (const ObjectKey& key : update.removed) view_.services.erase(key);
  for (const api::Service& service : update.services) view_.services[service.key] = service;
  if (update.cluster_network && update.cluster_network != view_.cluster_network) {
    const bool is_elsewhere = update.cluster_network->range != view_.cluster_network.range;
    const bool has_new_names = is_elsewhere || update.cluster_network->domain != view_.cluster_network.domain;
    view_.cluster_network = *update.cluster_network;
    view_.range = Ipv4Range::parse(view_.cluster_network.range);
    if (is_elsewhere) view_.status.reset();
    if (has_new_names) refresh_name_files();
    update_need();
  }
  view_.policies.apply(update, is_whole);
  if (is_whole || update.has_state()) ++revision_;
  if (update.policies) policies_changed();
  if (update.round == 0) return;
  std::erase_if(rounds_, [followed = followed_round()](const auto& round) { return round.second < followed; });
  rounds_[revision_] = update.round;
}

void NodeNetwork::start_holds(const api::NetworkUpdate& update, Instant now) {
  auto& holds = view_.connection_holds;
  std::erase_if(holds, [this](const auto& entry) {
    const auto service = view_.services.find(entry.first);
    return service == view_.services.end() || !service->second.hold ||
           service->second.hold->since != entry.second.first;
  });
  for (const api::Service& service : update.services) {
    if (const auto& hold = service.hold)
      holds.try_emplace(service.key, hold->since, now + std::min(hold->left, api::ConnectionHold::kLongest));
  }
}

bool NodeNetwork::is_awaiting_daemons() const {
  const auto is_ready_here = [this](const api::ServiceEndpoint& endpoint) {
    return endpoint.state == api::EndpointState::kReady && pods_.contains(endpoint.pod) &&
           pods_.at(endpoint.pod).live.endpoint.is_ready;
  };
  return view_.is_arriving && std::ranges::any_of(view_.services, [&](const auto& entry) {
           const api::Service& service = entry.second;
           return service.balancer && service.balancer->has_daemon_here &&
                  std::ranges::none_of(service.endpoints, is_ready_here);
         });
}

void NodeNetwork::update_eligibility(bool is_leaving, Instant now) {
  const std::pair before{view_.is_leaving, view_.is_arriving};
  if (view_.is_leaving || !arrives_by_) {
    view_.is_arriving = true;
    arrives_by_ = now + kLongestArrival;
  }
  view_.is_leaving = is_leaving;
  view_.is_arriving = !is_leaving && now < *arrives_by_ && is_awaiting_daemons();
  if (before != std::pair{view_.is_leaving, view_.is_arriving}) ++revision_;
}

void NodeNetwork::declare(const ObjectKey& key, JsonView document) {
  if (!facts_.has_joined && view_.policies.declare(key, document)) policies_changed();
}

void NodeNetwork::directory_settled() {
  if (view_.policies.directory_settled()) ++revision_;
}

void NodeNetwork::policies_changed() {
  ++revision_;
  for (const std::string& uid : pods_.occupying()) await_rules(pods_.at(uid));
}

void NodeNetwork::await_rules(const Pod& pod) {
  if (pod.live.endpoint.address && !view_.policies.empty() && !pod.has_run_under_this_shim())
    view_.unguarded_pods.emplace(pod.uid(), revision_);
}

void NodeNetwork::plan_applied(std::int64_t revision, const runtime::NetworkReport& report) {
  answered_revision_ = std::max(answered_revision_, revision);
  if (!report.is_behind) applied_revision_ = std::max(applied_revision_, revision);
  std::erase_if(view_.unguarded_pods, [&](const auto& entry) {
    const bool is_guarded = report.has_bridge && !report.is_behind && entry.second <= revision;
    if (is_guarded) pods_.mark_dirty(entry.first);
    return is_guarded;
  });
  if (!view_.is_wanted || view_.status == report) return;
  // A late answer changes the report too. Having every shim remount its files would then slow a busy node further.
  const auto before = std::exchange(view_.status, report);
  !before || before->serves_names != report.serves_names ? refresh_name_files() : pods_.mark_all_dirty();
}

std::int64_t NodeNetwork::followed_round() const {
  const auto next = view_.is_wanted ? rounds_.upper_bound(applied_revision_) : rounds_.end();
  return next == rounds_.begin() ? 0 : std::prev(next)->second;
}

void NodeNetwork::refresh_name_files() {
  for (const auto& [uid, pod] : pods_) pods_.mark_dirty(uid).live.file_overrides_behind = pod.may_have_processes();
}

void NodeNetwork::update_need() {
  const bool is_wanted = facts_.is_root && view_.range && (view_.cluster_network.is_in_use || !addresses_.empty());
  if (std::exchange(view_.is_wanted, is_wanted) == is_wanted) return;
  ++revision_;
  view_.status.reset();
  if (!is_wanted) refresh_name_files();
}

// Addresses are given out round-robin, so that each stays unused for as long as it can before another pod has it.
void NodeNetwork::provide_address(Pod& pod) {
  if (!pod.spec.has_own_address || !pods_.occupying().contains(pod.uid()) || pod.live.shim != ShimState::kAbsent ||
      pod.stop() || !facts_.is_root || !view_.range || view_.holds(pod.record().address))
    return;
  const Ipv4Range& range = *view_.range;
  if (!range.contains(last_address_) && !addresses_.empty()) last_address_ = *addresses_.rbegin();
  for (std::int64_t step = 0; step < range.size(); ++step) {
    // The first is the range's own, the second the gateway, and the last is for broadcasts.
    const Ipv4 next{last_address_.bits + 1};
    last_address_ = next >= range.at(2) && next < range.at(range.size() - 1) ? next : range.at(2);
    if (addresses_.contains(last_address_)) continue;
    pod.edit().address = last_address_.text();
    pod.live.start_revision = pod.revision();
    return;
  }
}

// An address is free once its pod has no more use for room on the node.
void NodeNetwork::update_endpoint(Pod& pod) {
  const bool is_there = pods_.occupying().contains(pod.uid());
  const PodEndpoint endpoint{is_there ? Ipv4::parse(pod.record().address) : std::nullopt, is_there && is_ready(pod),
                             pod.endpoint_state()};
  const PodEndpoint before = std::exchange(pod.live.endpoint, endpoint);
  if (before == endpoint) return;
  ++revision_;
  if (before.address == endpoint.address) return;
  view_.unguarded_pods.erase(pod.uid());
  await_rules(pod);
  if (before.address) addresses_.erase(addresses_.find(*before.address));
  if (endpoint.address) addresses_.insert(*endpoint.address);
  for (const std::string& uid : before.address ? pods_.occupying() : std::set<std::string>{}) {
    if (const Pod& other = pods_.at(uid); other.spec.has_own_address && !other.live.endpoint.address)
      pods_.mark_dirty(uid);
  }
  update_need();
}

void NodeNetwork::warn_of_problems(Pod& pod, Moment now) const {
  if (!view_.status || !view_.status->has_bridge || !pods_.occupying().contains(pod.uid())) return;
  const auto warn = [&](const char* reason, const std::string& message) {
    if (std::ranges::count(pod.record().events, message, &Event::message) == 0) pod.warn(now, reason, message);
  };
  if (view_.cluster_network.encryption == api::Encryption::kWireGuard && !view_.status->tunnel.key_problem.empty())
    warn("NoTunnel", "From this node, " + view_.status->tunnel.outage());
  if (view_.status->is_behind && !view_.policies.empty() && pod.spec.has_own_address)
    warn("NotEnforced", "Its node cannot follow changes to the network policies: " + view_.status->problem);
  for (const runtime::ClosedFirewall& firewall : view_.status->firewalls)
    warn("FirewallClosed", firewall.problem() + ". " + firewall.remedy());
}

}  // namespace podkeeper::agent
