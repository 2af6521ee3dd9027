#pragma once

#include "base/os/files.h"
#include "base/text.h"
#include "manifests/values/ephemeral_volumes.h"

namespace podkeeper::agent {

// Where everything that a node keeps is found.
struct StateDir {
  Path root;

  Path lock() const { return root / "agent.lock"; }
  Path socket() const { return root / "agent.sock"; }
  Path metrics_socket() const { return root / "metrics.sock"; }
  Path identity() const { return root / "identity.json"; }
  Path last_good_settings() const { return root / "settings.json"; }
  Path last_good_manifests() const { return root / "files"; }
  Path shutdown_report() const { return root / "shutdown.json"; }
  Path boot_record() const { return root / "boot.json"; }
  Path coordinator_socket() const { return root / "coordinator.sock"; }
  Path database() const { return root / "coordinator" / "cluster.db"; }
  Path own_pin() const { return root / "coordinator" / "pin"; }
  Path machine_name() const { return root / "coordinator" / "machine"; }
  Path coordinator_access() const { return root / "coordinator" / "access.json"; }
  Path known_coordinators() const { return root / "coordinator" / "addresses"; }
  Path audit_log() const { return root / "coordinator" / "audit"; }
  Path node_key() const { return root / "node.key"; }
  Path membership() const { return root / "membership.json"; }
  Path assigned_objects() const { return root / "assigned"; }
  Path known_network() const { return root / "network.json"; }
  Path known_policies() const { return root / "policies.json"; }
  Path network_socket() const { return root / "network.sock"; }
  Path network_slot() const { return root / "network.slot"; }
  Path claimed_volumes() const { return root / "volumes"; }
  Path ephemeral_volumes(const std::string& uid) const {
    return claimed_volumes() / manifests::ephemeral_folder_name(uid);
  }
  Path volume_jobs_lock() const { return root / "volume-jobs.lock"; }
  Path restic_cache() const { return root / "restic"; }
  Path used_folders() const { return root / "used-folders"; }
  Path folder_record(const std::string& folder) const { return used_folders() / short_hash(folder); }
  Path images() const { return root / "images"; }
  Path pods() const { return root / "pods"; }
  Path pod(const std::string& uid) const { return pods() / uid; }
  Path pod_record(const std::string& uid) const { return pod(uid) / "pod.json"; }
  Path shim_socket(const std::string& uid) const { return pod(uid) / "shim.sock"; }
  Path logs(const std::string& uid, const std::string& container) const { return pod(uid) / container; }
  // These have a dot, which no container's name has.
  Path termination_message(const std::string& uid, const std::string& container) const {
    return pod(uid) / (container + ".message");
  }
  Path file_override(const std::string& uid, const std::string& name) const { return pod(uid) / ("etc." + name); }
  Path volumes(const std::string& uid) const { return pod(uid) / "volumes.d"; }
  Path volume(const std::string& uid, const std::string& name) const { return volumes(uid) / name; }
  Path scratch(const std::string& uid) const { return volumes(uid) / "overlay.d"; }
  Path shared_memory(const std::string& uid) const { return volumes(uid) / "shm.d"; }
  Path layer(const std::string& uid, const std::string& container, int run) const {
    return volumes(uid) / (container + ".layers") / std::to_string(run);
  }
};

}  // namespace podkeeper::agent
