#pragma once

#include <mutex>
#include <thread>

#include "tests/support/system.h"

namespace podkeeper::testing {

// The stack of the examples on the nodes 10.0.0.1 to .3, with one more site, each of whose requests writes a row. Its
// customers are on the host "outside", behind a HAProxy. Nothing retries: neither they, nor HAProxy, nor the site.
class Shop {
 public:
  // Returns once all of it is available. `setup` may edit the manifests first, in its working folder.
  explicit Shop(const Path& kubeconfig, const std::string& setup = "");

  // A script with kubectl, which must succeed.
  std::string run(const std::string& script) const;

  // Returns once HAProxy has found every node well, and orders are being taken.
  void open(Duration pause_between_orders);

  struct Books {
    int acknowledged = 0;
    std::vector<std::string> failures;
    std::vector<int> missing_rows;  // Of acknowledged orders.
    Duration longest_wait{};
  };
  Books close();

 private:
  void place_order();
  void await_more_orders() const;

  TempDir folder_;
  std::optional<Process> balancer_;
  mutable std::mutex mutex_;
  int last_order_ = 0;
  std::vector<int> acknowledged_;
  Books books_;
  std::vector<std::jthread> customers_;
};

}  // namespace podkeeper::testing
