#pragma once

#include <map>

#include "api/node/network.h"
#include "runtime/protocol/network_protocol.h"

namespace podkeeper::agent {

// What a node knows of the cluster's network, and of its own.
struct NetworkView {
  api::ClusterNetwork cluster_network;
  std::optional<Ipv4Range> range;  // Of this node's pods.
  std::map<manifests::ObjectKey, api::Service> services;
  bool is_wanted = false;
  std::optional<runtime::NetworkReport> status;  // While it is wanted, from the first answer on.

  bool is_pending() const { return is_wanted && !status; }
  std::string public_key() const { return status ? status->tunnel.public_key : ""; }
  bool holds(std::string_view address) const { return range && range->contains(Ipv4::parse(address).value_or(Ipv4{})); }
};

}  // namespace podkeeper::agent
