// Machines going away, with real processes. The nodes b and c each have a network namespace, and nftables cuts them
// off.
#include <sys/mount.h>

#include <fmt/core.h>

#include "tests/cluster/fixture.h"
#include "tests/support/network_lab.h"

namespace podkeeper::testing {
namespace {

constexpr const char* kQuickFailover = "listen: 10.0.0.1:7443\nnodeMonitorGracePeriod: 4s\npodEvictionTimeout: 1s\n";
// Numbers its lines from what the file holds, so that a second writer shows. It has left its parent's process group,
// and only SIGKILL ends it.
constexpr const char* kWriter = R"(trap '' TERM
count=$(cat /run/data/lines | wc -l)
while :; do
  count=$((count + 1))
  echo "$count $$" >>/run/data/lines && sync /run/data/lines && echo "$count $$ $NODE" >>"$1"
  sleep 0.02
done)";

class Failover : public KubectlTest {
 protected:
  void start_cluster() override {
    cluster.emplace(kQuickFailover);
    lay_out_hosts(*cluster);
    cluster->start_coordinator();
    for (const char* name : {"a", "b", "c"}) cluster->start_node(name);
  }

  // They all go to b, and can go on to c alone.
  void run_on_b(const std::vector<std::string>& sets, const std::string& pods) {
    kubectl("cordon a c");
    apply(join(sets, "\n---\n"));
    await(pods + " ready pods", [&] { return std::to_string(ready_pods()) == pods; });
    kubectl("uncordon c");
  }
  std::ptrdiff_t ready_pods() {
    return std::ranges::count(words(field("pods", ".items[*].status.conditions[?(@.type==\"Ready\")].status")), "True");
  }

  std::string writer(const char* wrapper = "setsid") {
    write_text(node().path("writer"), kWriter);
    const std::string line = fmt::format("trap '' TERM; {} sh {} {} & wait", wrapper, node().path("writer").native(),
                                         node().path("acks").native());
    return PodBuilder{"db", {"sh", "-c", line}}
        .grace(1s)
        .with("env", "[{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]")
        .with("volumeMounts", "[{name: data, mountPath: /run/data}]")
        .in_set("StatefulSet", 1, with_claim("shared"));
  }
  std::string acks() { return read_file(node().path("acks")).value_or(""); }
  void await_writes_on(const std::string& name) {
    const std::size_t known = acks().size();
    await("writes on " + name, [&] { return split(acks().substr(known), name.front()).size() > 20; }, 60s);
  }

  void expect_one_writer_at_a_time_and_no_line_lost() {
    const std::string acknowledged = acks();
    const std::string written =
        must(read_file(cluster->shared_root() / field("pvc/data-db-0", ".spec.volumeName") / "lines"));
    const auto lines = split(trim(written), '\n');
    for (std::size_t index = 0; index < lines.size(); ++index)
      ASSERT_EQ(words(lines[index]).at(0), std::to_string(index + 1));
    for (const std::string_view ack : split(trim(acknowledged), '\n'))
      ASSERT_EQ(lines.at(parse_integer(words(ack).at(0)).value() - 1), ack.substr(0, ack.rfind(' ')));
  }

  static void cut_off(const std::string& name) {
    shell(on_host(name) + R"(nft 'table inet cut {
      chain in { type filter hook input priority 0; iif eth0 drop; }
      chain out { type filter hook output priority 0; oif eth0 drop; }; }')");
  }
  static void reconnect(const std::string& name) { shell(on_host(name) + "nft delete table inet cut"); }

  void signal_shims(const std::string& program, int signal) {
    int count = 0;
    for (const int pid : node("b").shim_pids()) {
      if (read_file("/proc/" + std::to_string(pid) + "/comm").value_or("").starts_with(program))
        count += ::kill(pid, signal) == 0 ? 1 : 0;
    }
    ASSERT_GT(count, 0);
  }
  void cut_power(const std::string& name) {
    node(name).kill_agent();
    node(name).cgroup().kill();
    await("its processes to end", [&] { return !node(name).cgroup().populated(); });
  }
  // The next agent finds itself in a new boot.
  void power_on(const std::string& name) {
    const Path id = node().path("boot" + std::to_string(++boots_));
    write_text(id, id.filename().native());
    ASSERT_EQ(::mount(id.c_str(), "/proc/sys/kernel/random/boot_id", nullptr, MS_BIND, nullptr), 0);
    node(name).start_agent();
  }

  // Whatever befalls b, the writer moves to c, and b comes back without it.
  void expect_move(const std::function<void()>& failure, const std::function<void()>& recovery,
                   const char* wrapper = "setsid") {
    run_on_b({with_failover(writer(wrapper), "5s")}, "1");
    await_writes_on("b");
    failure();
    await_writes_on("c");
    recovery();
    await_field("node/b", ".spec.taints", "");
    await("b to clear up", [&] { return node("b").leftovers().empty(); });
    await_writes_on("c");
    expect_one_writer_at_a_time_and_no_line_lost();
  }

 private:
  int boots_ = 0;
};

TEST_F(Failover, AWriterMovesWhenItsNodeIsCutOff) {
  expect_move([] { cut_off("b"); }, [] { reconnect("b"); });
  EXPECT_THAT(kubectl("describe statefulset db"),
              AllOf(HasSubstr("db-0 moves once the node b has been silent for 6.1s"),
                    HasSubstr("db-0 is taken off the node b: its lease of 5s has run out"),
                    HasSubstr("db-0 goes to the node c")));
  EXPECT_THAT(node("b").agent_log(), HasSubstr("has not renewed the pod's lease of 5s"));
}

TEST_F(Failover, AWriterMovesWhenItsAgentIsFrozen) {
  expect_move([this] { node("b").agent().signal(SIGSTOP); }, [this] { node("b").agent().signal(SIGCONT); });
}

TEST_F(Failover, AWriterMovesWhenItsAgentIsKilled) {
  expect_move([this] { node("b").kill_agent(); }, [this] { node("b").start_agent(); });
}

TEST_F(Failover, AWriterMovesWhenItsNodeShutsDown) {
  expect_move([this] { node("b").output({"shutdown", "start"}); },
              [this] { node("b").output({"shutdown", "cancel"}); });
  EXPECT_THAT(kubectl("describe statefulset db"), AllOf(HasSubstr("HandedOver"), Not(HasSubstr("FailedOver"))));
}

TEST_F(Failover, AWriterDiesWithItsShimThoughNoAgentRuns) {
  const auto failure = [this] {
    node("b").kill_agent();
    signal_shims("podkeeper-shim", SIGKILL);
  };
  expect_move(failure, [this] { node("b").start_agent(); });
}

TEST_F(Failover, AWriterDiesOnTimeThoughItsShimIsStuck) {
  const auto failure = [this] {
    signal_shims("podkeeper-shim", SIGSTOP);
    node("b").kill_agent();
  };
  expect_move(failure, [this] {
    signal_shims("podkeeper-shim", SIGCONT);
    node("b").start_agent();
  });
}

TEST_F(Failover, AWriterInItsProcessGroupDiesThoughEveryProcessOfOursIsKilled) {
  const auto failure = [this] {
    node("b").kill_agent();
    signal_shims("podkeeper-fence", SIGKILL);
    signal_shims("podkeeper-shim", SIGKILL);
  };
  expect_move(failure, [this] { node("b").start_agent(); }, "");
}

TEST_F(Failover, AnOutageOfTheCoordinatorStopsALeasedPodUntilItIsBack) {
  run_on_b({with_failover(writer(), "5s"), cluster->pod("log").in_set("StatefulSet", 1)}, "2");
  cluster->kill_coordinator();
  node("b").await_status("db-0", "AwaitingCoordinator");
  // Meanwhile, a pod without a lease is restarted when it crashes.
  ::kill(cluster->journal().last("log-0 start").pid, SIGKILL);
  node().await_event("log-0 start", 2);
  cluster->start_coordinator();
  await_writes_on("b");
  expect_one_writer_at_a_time_and_no_line_lost();
}

TEST_F(Failover, WithoutALeaseItWaitsForProofAndTheRebootedNodeDoesNotReviveIt) {
  run_on_b({writer(), cluster->pod("web").in_set("ReplicaSet", 1)}, "2");
  cut_power("b");
  await_starts(2);
  EXPECT_EQ(field("pod/db-0", ".spec.nodeName"), "b");
  const std::string advice = "taint node b node.kubernetes.io/out-of-service=true:NoExecute";
  EXPECT_THAT(kubectl("describe statefulset db"), HasSubstr("kubectl " + advice));
  kubectl(advice);
  await_writes_on("c");

  cut_off("b");
  power_on("b");
  await_starts(3);
  node("b").await_status("db-0", "AwaitingCoordinator");
  reconnect("b");
  await("b to stop what is no longer its own", [&] { return node("b").leftovers().empty(); });
  await_writes_on("c");
  expect_one_writer_at_a_time_and_no_line_lost();
}

TEST_F(Failover, AClaimOnASocketHoldsUpNoStop) {
  const std::string storage = "storageClassName: '', accessModes: [ReadWriteOnce]";
  apply(fmt::format(R"(apiVersion: v1
kind: PersistentVolume
metadata: {{name: socket}}
spec: {{{0}, capacity: {{storage: 1}}, hostPath: {{type: Socket, path: {1}}}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{name: socket}}
spec: {{{0}, resources: {{requests: {{storage: 1}}}}}})",
                    storage, (node().state() / "metrics.sock").native()));
  run_on_b({cluster->pod("web")
                .spec("volumes", "[{name: socket, persistentVolumeClaim: {claimName: socket}}]")
                .with("volumeMounts", "[{name: socket, mountPath: /run/socket}]")
                .yaml()},
           "1");
  EXPECT_EQ(attempt("delete pod web --timeout=30s").code, 0);
}

TEST_F(Failover, DeletingASilentNodeIsProofToo) {
  run_on_b({writer()}, "1");
  cut_power("b");
  await("the node to be deleted", [&] { return attempt("delete node b").code == 0; });
  await_writes_on("c");
  expect_one_writer_at_a_time_and_no_line_lost();
}

TEST_F(Failover, PodsAreReadyAgainWhenAFrozenAgentResumes) {
  run_on_b({cluster->pod("db").in_set("StatefulSet", 2)}, "2");
  node("b").agent().signal(SIGSTOP);
  await("its pods to be unready", [&] { return ready_pods() == 0; });
  node("b").agent().signal(SIGCONT);
  await("its pods to be ready", [&] { return ready_pods() == 2; });
  EXPECT_THAT(cluster->journal().events_but_starts(), IsEmpty());
}

TEST_F(Failover, AShutdownHasAReplicaReplacedAtOnceAndNoPodStaysReadyWhenTheNodeThenFallsSilent) {
  node("b").run_pod(node("b").pod("batch", {"ignore"}).grace(100s));
  run_on_b({cluster->pod("web").priority_class("system-cluster-critical").in_set("ReplicaSet", 1)}, "2");
  const Process shutdown{node("b").command({"shutdown", "start"})};
  await_starts(2);
  EXPECT_THAT(cluster->journal().events_but_starts(), IsEmpty());

  node("b").agent().signal(SIGSTOP);
  await_field("node/b", ".status.conditions[?(@.type==\"Ready\")].status", "Unknown");
  await("the replacement alone to be ready", [&] { return ready_pods() == 1; });
  EXPECT_THAT(kubectl("get pods --no-headers --field-selector spec.nodeName=c"),
              ContainsRegex("^web-[a-z0-9]+ +1/1 +Running"));
}

TEST_F(Failover, FiveRebootsBringEveryPodBackAndLeaveNoPileOfRecords) {
  node("b").run_pod(node("b").pod("own"));
  run_on_b(
      {cluster->pod("web").in_set("ReplicaSet", 1), cluster->pod("db").in_set("StatefulSet", 2, with_claim("local"))},
      "4");
  kubectl("cordon c");
  for (int boot = 1; boot <= 5; ++boot) {
    node("b").output({"shutdown", "start"});
    cut_power("b");
    power_on("b");
    await_starts(3 + 3 * boot);
    node("b").await_event("own start", boot + 1);
    await("every pod to be ready", [&] { return ready_pods() == 4; });
  }
  EXPECT_THAT(words(kubectl("get pods -o name")), SizeIs(4));
  EXPECT_THAT(must(list_directory(node("b").state() / "pods")), SizeIs(Le(14)));
  EXPECT_THAT(node("b").output({"shutdown", "report"}), HasSubstr("4 pods stopped"));
}

TEST_F(Failover, TheCoordinatorsMachineStaysUntilItsPodsRunElsewhere) {
  node().kill_agent();
  cluster->kill_coordinator();
  node().start_foreground(node().manifests());
  kubectl("cordon b c");
  apply(cluster->pod("db")
            .with("readinessProbe", "{exec: {command: ['true']}, initialDelaySeconds: 1, periodSeconds: 1}")
            .in_set("StatefulSet", 3, with_claim("shared")));
  await("its pods", [&] { return ready_pods() == 3; });
  kubectl("uncordon b");

  node().agent().signal(SIGTERM);
  EXPECT_EQ(node().agent().wait(), 0);
  await_starts(6);
  EXPECT_THAT(cluster->journal().events(),
              ElementsAre(_, _, _, "db-2 SIGTERM", "db-2 exit", "db-1 SIGTERM", "db-1 exit", "db-0 SIGTERM",
                          "db-0 exit", "db-0 start", "db-1 start", "db-2 start"));
}

}  // namespace
}  // namespace podkeeper::testing
