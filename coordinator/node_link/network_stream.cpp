#include "coordinator/node_link/network_stream.h"

#include "coordinator/rules/addresses.h"
#include "coordinator/rules/services.h"

namespace podkeeper::coordinator {
namespace {

std::string_view address_of(const Item& node) {
  return node.status()["addresses"].item_with("type", "InternalIP")["address"].text();
}

api::Fabric fabric_for(const std::string& name, const World& world) {
  const api::NetworkSettings& settings = world.settings.network;
  const Item* own = world.cluster.find_node(name);
  const auto own_range = own != nullptr ? range_of(*own, settings) : std::nullopt;
  api::Fabric fabric = api::Fabric::of(settings, own_range ? own_range->text() : "");
  fabric.is_in_use = world.cluster.uses_network();
  for (const Item* node : fabric.is_in_use ? world.cluster.nodes() : Items{}) {
    if (const auto range = range_of(*node, settings); range && node != own && !address_of(*node).empty())
      fabric.peers.push_back({std::string{address_of(*node)}, range->text()});
  }
  return fabric;
}

bool changes_fabric(const Change& change) {
  const auto& [before, after, revision] = change;
  if (change.item().key.kind != "Node") return (before && before->uses_network) != (after && after->uses_network);
  return !before || !after || address_of(*before) != address_of(*after) ||
         before->spec()["podCIDR"].text() != after->spec()["podCIDR"].text();
}

}  // namespace

bool NetworkBriefing::concerns_all(const Change& change) {
  const std::string& kind = change.item().key.kind;
  return kind == "Service" || kind == "EndpointSlice" || changes_fabric(change);
}

void NetworkBriefing::notice(const Change& change) {
  fabric_is_stale_ = fabric_is_stale_ || changes_fabric(change);
  for (const ItemPtr& version : {change.before, change.after}) {
    if (version && version->key.kind == "Service") changed_.insert(version->key);
    if (version && version->key.kind == "EndpointSlice") changed_.insert(version->service());
  }
}

void NetworkBriefing::ask_for(std::int64_t round) {
  if (round > asked_round_) news_.round = asked_round_ = round;
}

std::optional<api::NetworkNews> NetworkBriefing::next(const World& world) {
  for (const Item* service : fabric_ ? Items{} : world.cluster.list("Service")) changed_.insert(service->key);
  if (std::exchange(fabric_is_stale_, false)) {
    if (api::Fabric fabric = fabric_for(node_, world); fabric != fabric_) news_.fabric = fabric_ = std::move(fabric);
  }
  for (const ObjectKey& key : std::exchange(changed_, {})) {
    const Item* service = world.cluster.find(key);
    service != nullptr ? news_.services.push_back(view_of(*service, world.cluster)) : news_.removed.push_back(key);
  }
  return news_ == api::NetworkNews{} ? std::nullopt : std::optional{std::exchange(news_, {})};
}

}  // namespace podkeeper::coordinator
