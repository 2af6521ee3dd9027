#pragma once

#include <set>

#include "agent/settings/host_images.h"
#include "agent/settings/maintenance_settings.h"
#include "agent/settings/pressure.h"
#include "agent/settings/state_dir.h"
#include "api/net/etcd_settings.h"
#include "api/node/network.h"
#include "manifests/values/resources.h"
#include "manifests/yaml/diagnostic.h"
#include "shutdown/plan.h"

namespace podkeeper::agent {

using manifests::Resources;

inline constexpr const char* kDefaultSettingsFile = "/etc/podkeeper/config.yaml";
inline constexpr const char* kDefaultPodLogs = "/var/log/pods";
// As with the kubelet, podLogsDir does not move these.
inline constexpr const char* kContainerLogLinks = "/var/log/containers";

struct Settings {
  shutdown::Policy shutdown;
  Path manifests = "/etc/podkeeper/manifests";
  bool names_manifests = false;  // Otherwise that is only the default.
  bool recursive_manifests = false;
  Duration removal_delay = 10s;
  // Not from the file: `podkeeper run` was last given another directory, whose objects need no delay.
  bool replaces_directory = false;
  std::string cgroup_root;
  std::int64_t max_pods = 1000;
  std::optional<std::int64_t> pids_limit;  // Not positive: none.
  std::int64_t log_max_bytes = 10 << 20;
  int log_max_files = 5;
  std::optional<Path> pod_logs;  // Where logs are published; empty for nowhere. The default depends on the Mode.
  Duration longest_back_off = 300s;
  HostImages host_images;
  std::set<std::string> insecure_registries;
  Duration image_minimum_age = 2min;  // One that was used since is not collected.
  Resources reserved;                 // For what is not a pod.
  EvictionPolicy eviction;
  std::string metrics_host;
  int metrics_port = 0;  // 0 for none.
  std::string join_token;
  Path shared_volume_root;
  std::string node_address;
  api::NetworkSettings network;  // A node that has a coordinator follows that one's.

  MaintenanceSettings maintenance;

  // These are the coordinator's.
  std::optional<api::Address> listen;
  api::EtcdSettings etcd;
  Duration node_grace = 20s;
  Duration eviction_timeout = 40s;
  std::optional<Duration> failover_after;
  Duration node_certificate_lifetime = 24h * 365;
  std::int64_t audit_log_bytes = 50 << 20;  // 0 for none.
};

struct SettingsFile {
  Settings settings;  // The defaults if there is any error.
  manifests::Diagnostics diagnostics;
  std::string bytes;
};

SettingsFile parse_settings(std::string bytes);
// Only the default file may be absent.
SettingsFile read_settings(const Path& path);
// The settings file if it holds a join token, and the keys that it names, where every user can read them.
std::vector<Path> exposed_secrets(const Path& path, const SettingsFile& file);

}  // namespace podkeeper::agent
