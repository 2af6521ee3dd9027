#pragma once

#include "tests/support/real_cluster.h"
#include "tests/support/real_etcd.h"

namespace podkeeper::testing {

// Three members of etcd at 10.0.0.11 to .13, and the coordinators of the machines a, b and c at .1 to .3. Each has a
// network namespace, named by its address. The agents are in the test's own, and so are not cut off with them.
class EtcdCluster {
 public:
  static constexpr std::array kMachines{"a", "b", "c"};

  // Returns once every coordinator serves, and a leads.
  explicit EtcdCluster(const std::string& settings = "", const Path& parent = std::filesystem::temp_directory_path());

  RealCluster& operator*() { return cluster_; }
  RealCluster* operator->() { return &cluster_; }
  RealEtcd& etcd() { return etcd_; }
  Process& coordinator(const std::string& machine) { return coordinators_.at(machine); }
  void start_coordinator(const std::string& machine);
  // By the lease that it has written.
  std::string leader(const std::string& machine_to_ask = "a");
  std::string logs();

  static std::string address_of(const std::string& machine);
  static std::string address_of(std::size_t member) { return "10.0.0.1" + std::to_string(member + 1); }
  static void set_cut(const std::string& address, bool is_cut);

 private:
  RealEtcd etcd_;
  RealCluster cluster_;
  std::map<std::string, Process> coordinators_;
};

}  // namespace podkeeper::testing
