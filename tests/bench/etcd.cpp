#include <csignal>
#include <iostream>

#include "coordinator/store/election.h"
#include "tests/bench/bench.h"
#include "tests/bench/real_control_plane.h"
#include "tests/support/etcd_cluster.h"

namespace podkeeper::testing {
namespace {

// Until a follower's client is told of a pod that the new leader's controller has made.
double change_leader(EtcdCluster& lab, int signal, const std::string& name) {
  const std::string old = lab.leader();
  const std::string other = old == "a" ? "b" : "a";
  const api::Request creation = api::json_request("POST", "/apis/apps/v1/namespaces/default/replicasets",
                                                  from_yaml(lab->pod(name).in_set("ReplicaSet", 1)));
  const api::Request pods{.path = "/api/v1/pods", .query = {{"labelSelector", "app=" + name}}};
  const Instant began = monotonic_now();
  lab.coordinator(old).signal(signal);
  await("a new leader to act", [&] {
    std::ignore = lab->send(creation, other);
    return !JsonView{api::document_of(lab->send(pods, other)).value_or({})}["items"].items().empty();
  });
  const double seconds = in_seconds(monotonic_now() - began);
  lab.start_coordinator(old);
  return seconds;
}

Figure measure_change_of_leader(EtcdCluster& lab) {
  lab->apply(lab->pod("many").in_set("ReplicaSet", 1000));
  double worst = 0;
  for (int sample = 0; sample < 10; ++sample) {
    // The lease is renewed twice a second.
    rest(1s + sample * 50ms);
    worst = std::max(worst, change_leader(lab, sample % 2 == 0 ? SIGKILL : SIGSTOP, "set" + std::to_string(sample)));
  }
  return {"a new leader acts, worst", worst, "s", in_seconds(coordinator::kLeadersLease), "its lease", 5};
}

void empty(const RealEtcd& etcd) {
  etcd.call("kv/deleterange", coordinator::etcd::range("/podkeeper/", "/podkeeper0"));
}

Figures compare_with_kubernetes(const RealEtcd& etcd) {
  constexpr int kSamples = 5;
  constexpr Duration kSettling = 10s;
  std::vector<double> ours(kSamples);
  std::ranges::generate(ours, [&] {
    empty(etcd);
    return bind_replicas(etcd.setting());
  });
  empty(etcd);
  RealCluster cluster{etcd.setting(), kOnDisk};
  const Instant began = monotonic_now();
  cluster.start_coordinator();
  await("a leader", [&] { return static_cast<bool>(api::document_of(cluster.send({.path = "/api/v1/pods"}))); });
  const double our_start_up = in_millis(monotonic_now() - began);
  rest(kSettling);
  const double our_memory = kibibytes({cluster.coordinator().pid()}, "Rss") / 1024;
  cluster.kill_coordinator();

  RealControlPlane real{etcd.urls(), kSimulatedNodes};
  const double their_start_up = in_millis(real.start_up());
  rest(kSettling);
  const double their_memory = kibibytes(real.pids(), "Rss") / 1024;
  std::vector<double> theirs(kSamples);
  std::ranges::generate(theirs, [&, sample = 0]() mutable {
    rest(5s);
    return in_millis(real.time_binding(set_to_bind("web" + std::to_string(++sample))));
  });
  return {{"500 replicas bound on etcd, median", median(ours), "ms", median(theirs), "Kubernetes", median(theirs) / 3},
          {"first start on etcd", our_start_up, "ms", their_start_up, "Kubernetes", their_start_up},
          {"idle RSS on etcd", our_memory, "MiB", their_memory, "Kubernetes", their_memory}};
}

}  // namespace

Figures measure_etcd() {
  EtcdCluster lab{"", kOnDisk};
  Figures figures{measure_change_of_leader(lab)};
  for (const char* machine : EtcdCluster::kMachines) lab.coordinator(machine).signal(SIGKILL);
  if (RealControlPlane::is_installed()) {
    std::ranges::move(compare_with_kubernetes(lab.etcd()), std::back_inserter(figures));
  } else {
    std::cerr << "SKIPPED the comparison with Kubernetes, which needs micromamba\n";
  }
  return figures;
}

}  // namespace podkeeper::testing
