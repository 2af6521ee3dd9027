#include "coordinator/node_link/network_stream.h"

#include "coordinator/rules/service_addresses.h"
#include "coordinator/rules/services.h"

namespace podkeeper::coordinator {
namespace {

std::string_view address_of(const StoredObject& node) {
  return node.status()["addresses"].item_with("type", "InternalIP")["address"].text();
}

api::ClusterNetwork fabric_for(const std::string& name, const ClusterView& view) {
  const api::NetworkSettings& settings = view.settings.network;
  const StoredObject* own = view.cluster.find_node(name);
  const auto own_range = own != nullptr ? range_of(*own, settings) : std::nullopt;
  api::ClusterNetwork cluster_network = api::ClusterNetwork::of(settings, own_range ? own_range->text() : "");
  cluster_network.is_in_use = view.cluster.uses_network();
  for (const StoredObject* node : cluster_network.is_in_use ? view.cluster.nodes() : StoredObjects{}) {
    if (const auto range = range_of(*node, settings); range && node != own && !address_of(*node).empty())
      cluster_network.peers.push_back({std::string{address_of(*node)}, range->text()});
  }
  return cluster_network;
}

bool changes_fabric(const Change& change) {
  const auto& [before, after, revision] = change;
  if (change.item().key.kind != "Node") return (before && before->uses_network) != (after && after->uses_network);
  return !before || !after || address_of(*before) != address_of(*after) ||
         before->spec()["podCIDR"].text() != after->spec()["podCIDR"].text();
}

}  // namespace

bool NetworkStream::concerns_all(const Change& change) {
  const std::string& kind = change.item().key.kind;
  return kind == "Service" || kind == "EndpointSlice" || changes_fabric(change);
}

void NetworkStream::notice(const Change& change) {
  fabric_is_stale_ = fabric_is_stale_ || changes_fabric(change);
  for (const StoredObjectPtr& version : {change.before, change.after}) {
    if (version && version->key.kind == "Service") changed_.insert(version->key);
    if (version && version->key.kind == "EndpointSlice") changed_.insert(version->service());
  }
}

void NetworkStream::ask_for(std::int64_t round) {
  if (round > asked_round_) news_.round = asked_round_ = round;
}

std::optional<api::NetworkUpdate> NetworkStream::next(const ClusterView& view) {
  for (const StoredObject* service : fabric_ ? StoredObjects{} : view.cluster.list("Service"))
    changed_.insert(service->key);
  if (std::exchange(fabric_is_stale_, false)) {
    if (api::ClusterNetwork cluster_network = fabric_for(node_, view); cluster_network != fabric_)
      news_.cluster_network = fabric_ = std::move(cluster_network);
  }
  for (const ObjectKey& key : std::exchange(changed_, {})) {
    const StoredObject* service = view.cluster.find(key);
    service != nullptr ? news_.services.push_back(view_of(*service, view.cluster)) : news_.removed.push_back(key);
  }
  return news_ == api::NetworkUpdate{} ? std::nullopt : std::optional{std::exchange(news_, {})};
}

}  // namespace podkeeper::coordinator
