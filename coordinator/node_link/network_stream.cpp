#include "coordinator/node_link/network_stream.h"

#include "coordinator/rules/encryption.h"
#include "coordinator/rules/node_ranges.h"
#include "coordinator/rules/services.h"

namespace podkeeper::coordinator {
namespace {

// The nodes that have a tunnel. A silent one is left out if another has its address, as when its machine has been
// renamed: what is sent to that address is then for the other.
std::vector<api::OtherNode> peers_of(const Node* own, const ClusterView& view) {
  std::set<std::string_view> live_addresses;
  for (const Node* node : view.cluster.nodes()) {
    if (!node->is_silent()) live_addresses.insert(node->address());
  }
  std::vector<api::OtherNode> peers;
  for (const Node* node : view.cluster.nodes()) {
    const auto range = range_of(*node, view.settings.network);
    if (!range || node == own || node->address().empty()) continue;
    if (node->is_silent() && live_addresses.contains(node->address())) continue;
    peers.push_back(
        {std::string{node->address()}, range->text(), std::string{node->public_key()}, std::string{node->boot_id()}});
  }
  return peers;
}

api::ClusterNetwork cluster_network_for(const std::string& name, const ClusterView& view) {
  const api::NetworkSettings& settings = view.settings.network;
  const Node* own = view.cluster.find_node(name);
  const auto own_range = own != nullptr ? range_of(*own, settings) : std::nullopt;
  api::ClusterNetwork cluster_network = api::ClusterNetwork::of(settings, own_range ? own_range->text() : "");
  cluster_network.is_in_use = view.cluster.uses_network();
  cluster_network.encryption = encryption_of(view);
  // A release without WireGuard would send to its peers in the clear.
  const bool may_have_peers =
      cluster_network.encryption != api::Encryption::kWireGuard || (own != nullptr && own->is_newer_than_0_1());
  if (cluster_network.is_in_use && may_have_peers) cluster_network.peers = peers_of(own, view);
  return cluster_network;
}

bool changes_cluster_network(const Change& change) {
  const Node* before = if_a<Node>(change.before.get());
  const Node* after = if_a<Node>(change.after.get());
  if (before == nullptr && after == nullptr)
    return (change.before && change.before->uses_network()) != (change.after && change.after->uses_network());
  const auto sent_of = [](const Node& node) {
    return std::tuple{
        node.address(),           node.pod_range(),          node.boot_id(), node.is_silent(), node.public_key(),
        node.is_newer_than_0_1(), node.is_encryption_ready()};
  };
  return before == nullptr || after == nullptr || sent_of(*before) != sent_of(*after);
}

// Of a Service itself, or of one of its slices.
std::optional<ObjectKey> service_of(const StoredObject* object) {
  if (const auto* slice = if_a<EndpointSlice>(object)) return slice->service();
  return if_a<Service>(object) != nullptr ? std::optional{object->key} : std::nullopt;
}

api::Service service_for(const std::string& node, const Service& service, const ClusterView& view) {
  api::Service sent = service_for_nodes(service, view.cluster);
  sent.hold = hold_for_nodes(service, view);
  // The pod that a shutdown has stopped counts too, and stays until the node is back.
  const auto is_its_daemon = [&](const Pod* pod) {
    return pod->key.ns == service.key.ns && service.selects(*pod) && !pod->is_deleting() &&
           view.cluster.find_uid<DaemonSet>(pod->controller.uid) != nullptr;
  };
  if (sent.balancer && sent.keeps_external_local)
    sent.balancer->has_daemon_here = std::ranges::any_of(view.cluster.pods_on(node), is_its_daemon);
  return sent;
}

}  // namespace

bool NetworkStream::concerns_all(const Change& change) {
  return service_of(&change.object()) || changes_cluster_network(change) || PolicyStream::concerns_all(change);
}

void NetworkStream::notice(const Change& change) {
  cluster_network_is_stale_ = cluster_network_is_stale_ || changes_cluster_network(change);
  for (const StoredObjectPtr& version : {change.before, change.after}) {
    if (const auto service = service_of(version.get())) changed_.insert(*service);
  }
  policies_.notice(change);
}

void NetworkStream::ask_for(std::int64_t round) {
  if (round > asked_round_) update_.round = asked_round_ = round;
}

std::optional<api::NetworkUpdate> NetworkStream::next(const ClusterView& view) {
  for (const Service* service : cluster_network_ ? ListOf<Service>{} : view.cluster.list<Service>())
    changed_.insert(service->key);
  if (std::exchange(cluster_network_is_stale_, false)) {
    if (api::ClusterNetwork cluster_network = cluster_network_for(node_, view); cluster_network != cluster_network_)
      update_.cluster_network = cluster_network_ = std::move(cluster_network);
  }
  for (const ObjectKey& key : std::exchange(changed_, {})) {
    const auto* service = view.cluster.find<Service>(key);
    if (service == nullptr) {
      update_.removed.push_back(key);
    } else {
      update_.services.push_back(service_for(node_, *service, view));
    }
  }
  policies_.add_changes(update_, view);
  return update_ == api::NetworkUpdate{} ? std::nullopt : std::optional{std::exchange(update_, {})};
}

}  // namespace podkeeper::coordinator
