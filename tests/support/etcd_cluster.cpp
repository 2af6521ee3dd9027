#include "tests/support/etcd_cluster.h"

#include <fmt/core.h>

#include "api/kube/paths.h"

namespace podkeeper::testing {
namespace {

// Returns the addresses for etcd.
std::vector<std::string> lay_out_network() {
  shell(R"(ip link add switch up type bridge; ip addr add 10.0.0.9/24 dev switch
    for n in 1 2 3 11 12 13; do
      host=10.0.0.$n; ip netns add $host; ip link add port$n up master switch type veth peer eth0 netns $host
      ip -n $host addr add $host/24 dev eth0; ip -n $host link set eth0 up; ip -n $host link set lo up
    done)");
  return {"10.0.0.11", "10.0.0.12", "10.0.0.13"};
}

}  // namespace

EtcdCluster::EtcdCluster(const std::string& settings, const Path& parent)
    : etcd_{lay_out_network(), {}, parent}, cluster_{"listen: 0.0.0.0:7443\n" + settings, parent} {
  for (const char* machine : kMachines) start_coordinator(machine);
}

std::string EtcdCluster::address_of(const std::string& machine) {
  return "10.0.0." + std::to_string(machine.front() - 'a' + 1);
}

void EtcdCluster::start_coordinator(const std::string& machine) {
  coordinators_.erase(machine);
  const Argv command = cluster_[machine].command({"coordinator", "--etcd", etcd_.urls()});
  Process& process = coordinators_.try_emplace(machine, in_network(address_of(machine), command)).first->second;
  await("the coordinator of " + machine, [&] {
    if (process.has_exited()) throw std::runtime_error{"the coordinator exited: " + process.err()};
    return cluster_.send({.path = "/readyz"}, machine).value_or({503}).status == 200;
  });
}

std::string EtcdCluster::leader(const std::string& machine_to_ask) {
  const api::Request request{.path = api::object_path({"Lease", "kube-system", "podkeeper-coordinator"})};
  const json::value lease = api::document_of(cluster_.send(request, machine_to_ask)).value_or({});
  for (const char* machine : kMachines) {
    if (at_path(lease, "spec.holderIdentity").text() == address_of(machine) + ":7443") return machine;
  }
  return "";
}

std::string EtcdCluster::logs() {
  std::string text = cluster_.logs();
  for (const auto& [machine, process] : coordinators_)
    text += fmt::format("The coordinator of {}:\n{}", machine, process.err());
  return text;
}

void EtcdCluster::set_cut(const std::string& address, bool is_cut) {
  shell("nsenter --net=/run/netns/" + address +
        (is_cut ? R"( nft 'table inet cut {
      chain in { type filter hook input priority 0; iif eth0 drop; }
      chain out { type filter hook output priority 0; oif eth0 drop; }; }')"
                : " nft delete table inet cut"));
}

}  // namespace podkeeper::testing
