#pragma once

#include "api/node/network.h"
#include "api/node/tasks.h"
#include "manifests/values/time_window.h"

namespace podkeeper::coordinator {

// What the leader has last found by asking each member of etcd.
struct EtcdHealth {
  WallTime asked_at;
  std::size_t members = 0;
  std::vector<std::string> failing;
};

struct Settings {
  Duration node_grace = 20s;               // How long a node may be silent before it is Unknown.
  Duration eviction_timeout = 40s;         // How much longer its pods stay, unless they have tolerations.
  std::optional<Duration> failover_after;  // The lease for StatefulSets that name none.
  api::NetworkSettings network;
  std::optional<manifests::TimeWindow> reboot_window;
  std::string backup_schedule;
  std::vector<api::KeepRule> backup_keep;
  // The rest is not from a file.
  std::string release;
  std::vector<std::string> coordinators;  // The host and port of each that is up. Empty until they are known.
  std::optional<EtcdHealth> etcd;         // Absent on SQLite.

  Duration renewal_period() const { return node_grace / 4; }
};

}  // namespace podkeeper::coordinator
