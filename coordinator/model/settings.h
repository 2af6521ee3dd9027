#pragma once

#include "api/node/network.h"
#include "base/time.h"

namespace podkeeper::coordinator {

struct Settings {
  Duration node_grace = 20s;               // Of silence, until a node is Unknown.
  Duration eviction_timeout = 40s;         // After that, for a pod with no toleration of its own.
  std::optional<Duration> failover_after;  // For a StatefulSet that does not say.
  api::NetworkSettings network;

  Duration renewal_period() const { return node_grace / 4; }
};

}  // namespace podkeeper::coordinator
