#pragma once

#include <string>

#include "base/files.h"

namespace podkeeper::agent {

// Where everything that a node keeps is found.
struct StateDir {
  Path root;

  Path lock() const { return root / "agent.lock"; }
  Path socket() const { return root / "agent.sock"; }
  Path last_good_settings() const { return root / "settings.json"; }
  Path last_good_manifests() const { return root / "files"; }
  Path shutdown_report() const { return root / "shutdown.json"; }
  Path pods() const { return root / "pods"; }
  Path pod(const std::string& uid) const { return pods() / uid; }
  Path pod_record(const std::string& uid) const { return pod(uid) / "pod.json"; }
  Path shim_socket(const std::string& uid) const { return pod(uid) / "shim.sock"; }
  Path logs(const std::string& uid, const std::string& container) const { return pod(uid) / container; }
};

}  // namespace podkeeper::agent
