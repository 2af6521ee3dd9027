#pragma once

#include "api/node/network.h"

namespace podkeeper::coordinator {

struct Settings {
  Duration node_grace = 20s;               // How long a node may be silent before it is Unknown.
  Duration eviction_timeout = 40s;         // How much longer its pods stay, unless they have tolerations.
  std::optional<Duration> failover_after;  // The lease for StatefulSets that name none.
  api::NetworkSettings network;
  // Not from a file: the host and port of each coordinator that is up. Empty until they are known.
  std::vector<std::string> coordinators;

  Duration renewal_period() const { return node_grace / 4; }
};

}  // namespace podkeeper::coordinator
