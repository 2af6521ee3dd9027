#pragma once

#include <list>

#include "api/http/http_client.h"
#include "tests/support/system.h"

namespace podkeeper::testing {

// Kubernetes' API server, controller manager and scheduler, with their rate limits raised, and nodes that only exist.
class RealControlPlane {
 public:
  static bool is_installed() { return path_exists(build_dir() / "control-plane/kube-apiserver"); }

  // Returns once it can run pods.
  RealControlPlane(const std::string& etcd_urls, int nodes);

  // From the request until a watcher has seen every pod bound. The set's label app must be its name.
  Duration time_binding(const json::value& replica_set);

  Duration start_up() const { return start_up_; }
  std::vector<int> pids() const;

 private:
  Result<json::value> ask(api::Request request) const;

  TempDir folder_;
  api::Endpoint endpoint_;
  std::list<Process> processes_;
  Duration start_up_{};
};

}  // namespace podkeeper::testing
