#pragma once

#include <map>

#include "agent/pod/policy_store.h"
#include "api/node/network.h"
#include "runtime/protocol/network_protocol.h"

namespace podkeeper::agent {

// What a node knows of the cluster's network, and of its own.
struct NetworkView {
  api::ClusterNetwork cluster_network;
  std::optional<Ipv4Range> range;  // Of this node's pods.
  std::map<manifests::ObjectKey, api::Service> services;
  // By Service: when each ConnectionHold began on the coordinator's clock, and when it ends on ours. None is stored.
  std::map<manifests::ObjectKey, std::pair<WallTime, Instant>> connection_holds;
  PolicyStore policies;
  // The pods, by uid, that may be missing from the policies' rules; each with the revision of the plan that has it.
  std::map<std::string, std::int64_t> unguarded_pods;
  bool is_wanted = false;
  bool is_leaving = false;  // The node is shutting down.
  // The node has just started, and has yet to have a ready pod for each LoadBalancer with `has_daemon_here`.
  bool is_arriving = true;
  std::optional<runtime::NetworkReport> status;  // While it is wanted, from the first answer on.

  bool is_pending() const { return is_wanted && !status; }
  // All that the coordinator has said but the policies themselves, for a later agent to apply.
  api::NetworkUpdate as_update() const {
    api::NetworkUpdate all{cluster_network};
    for (const auto& [key, service] : services) all.services.push_back(service);
    all.groups = policies.sent_groups();
    return all;
  }
  // Absent until it is known.
  std::optional<api::PortReport> balanced_ports() const {
    if (is_pending()) return std::nullopt;
    return status ? api::PortReport{status->open_ports, status->taken_ports} : api::PortReport{};
  }
  std::string public_key() const { return status ? status->tunnel.public_key : ""; }
  bool holds(std::string_view address) const { return range && range->contains(Ipv4::parse(address).value_or(Ipv4{})); }
};

}  // namespace podkeeper::agent
