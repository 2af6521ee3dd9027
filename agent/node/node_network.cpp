// The part of Node that follows the cluster's network, and gives pods their addresses.
#include "agent/lifecycle/pod_status.h"
#include "agent/node/node.h"

namespace podkeeper::agent {

void Node::take_network(const api::NetworkUpdate& news, bool is_whole) {
  if (is_whole) {
    network_.services.clear();
    rounds_.clear();
  }
  for (const manifests::ObjectKey& key : news.removed) network_.services.erase(key);
  for (const api::Service& service : news.services) network_.services[service.key] = service;
  if (news.cluster_network && news.cluster_network != network_.cluster_network) {
    const bool is_elsewhere = news.cluster_network->range != network_.cluster_network.range;
    const bool has_new_names = is_elsewhere || news.cluster_network->domain != network_.cluster_network.domain;
    network_.cluster_network = *news.cluster_network;
    network_.range = Ipv4Range::parse(network_.cluster_network.range);
    if (is_elsewhere) network_.status.reset();
    if (has_new_names) review_names();
    update_network_need();
  }
  if (is_whole || news.cluster_network || !news.services.empty() || !news.removed.empty()) ++network_revision_;
  if (news.round == 0) return;
  std::erase_if(rounds_, [followed = followed_round()](const auto& round) { return round.second < followed; });
  rounds_[network_revision_] = news.round;
}

void Node::network_applied(std::int64_t revision, const runtime::NetworkReport& report) {
  if (!report.is_behind) applied_revision_ = std::max(applied_revision_, revision);
  touched_.insert(withdrawing_.begin(), withdrawing_.end());
  if (network_.is_wanted && std::exchange(network_.status, report) != report) review_names();
}

std::int64_t Node::followed_round() const {
  const auto next = network_.is_wanted ? rounds_.upper_bound(applied_revision_) : rounds_.end();
  return next == rounds_.begin() ? 0 : std::prev(next)->second;
}

void Node::review_names() {
  for (auto& [uid, pod] : pods_) touch(uid).file_overrides_behind = pod.may_have_processes();
}

void Node::update_network_need() {
  const bool is_wanted =
      facts_.is_root && network_.range && (network_.cluster_network.is_in_use || !addresses_.empty());
  if (std::exchange(network_.is_wanted, is_wanted) == is_wanted) return;
  ++network_revision_;
  network_.status.reset();
  if (!is_wanted) review_names();
}

// In turn, so that an address rests for as long as it can before another pod has it.
void Node::provide_address(Pod& pod) {
  if (!pod.spec.has_own_address || !occupying_.contains(pod.uid) || pod.shim != ShimState::kAbsent || pod.stop ||
      !facts_.is_root || !network_.range || network_.holds(pod.address))
    return;
  const Ipv4Range& range = *network_.range;
  if (!range.contains(last_address_) && !addresses_.empty()) last_address_ = *addresses_.rbegin();
  for (std::int64_t step = 0; step < range.size(); ++step) {
    // The first is the range's own, the second the gateway, and the last is for broadcasts.
    const Ipv4 next{last_address_.bits + 1};
    last_address_ = next >= range.at(2) && next < range.at(range.size() - 1) ? next : range.at(2);
    if (addresses_.contains(last_address_)) continue;
    pod.address = last_address_.text();
    pod.address_revision = ++pod.revision;
    return;
  }
}

// What the rules need to know of it. An address is free once its pod has no more use for room on the node.
void Node::update_presence(Pod& pod) {
  const bool is_there = occupying_.contains(pod.uid);
  const Presence presence{is_there ? Ipv4::parse(pod.address) : std::nullopt, is_there && is_ready(pod),
                          pod.standing()};
  const Presence before = std::exchange(pod.presence, presence);
  if (before == presence) return;
  ++network_revision_;
  if (before.address == presence.address) return;
  if (before.address) addresses_.erase(addresses_.find(*before.address));
  if (presence.address) addresses_.insert(*presence.address);
  for (const std::string& uid : before.address ? occupying_ : std::set<std::string>{}) {
    if (const Pod& other = pods_.at(uid); other.spec.has_own_address && !other.presence.address) touched_.insert(uid);
  }
  update_network_need();
}

}  // namespace podkeeper::agent
