// What happens when machines go away, with the real agent and coordinator on simulated clocks.
#include <gmock/gmock.h>

#include "tests/simulator/fixture.h"
#include "tests/simulator/simulated_world.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

constexpr std::chrono::duration<double> kSecond = 1s;

PodBuilder keeper(const std::string& name = "db") {
  return pod(name).grace(10s).with("volumeMounts", "[{name: data, mountPath: /data}]");
}

class Failures : public Test {
 protected:
  void start(const SimulatedWorld::Options& options = {}) { world.emplace(options); }
  void settle() {
    world->advance(1s);
    world->await("the cluster to settle", [this] { return world->unrest().empty(); });
    world->advance(1s);
    seen_ = world->history().size();
  }
  // All its pods are then on the node b.
  void run_on_b(const std::vector<std::string>& sets) {
    if (!world) start();
    const auto cordon = [this](bool is_on) {
      for (const SimulatedMachine& machine : world->machines()) {
        if (machine.name() != "b") world->patch("node/" + machine.name(), {{"spec", {{"unschedulable", is_on}}}});
      }
    };
    cordon(true);
    world->advance(1s);
    for (const std::string& set : sets) world->apply(set);
    world->advance(5s);
    cordon(false);
    settle();
  }
  SimulatedMachine& b() { return (*world)["b"]; }
  std::vector<std::string> happenings() const {
    std::vector<std::string> found;
    for (std::size_t index = seen_; index < world->history().size(); ++index)
      found.push_back(world->history()[index].what);
    return found;
  }
  double seconds_until(const std::string& happening) {
    const auto has_happened = [&] { return std::ranges::count(happenings(), happening) > 0; };
    return world->await(happening, has_happened) / kSecond;
  }
  std::string readiness(const std::string& object) const {
    return world->find(object)->condition("Ready").source["status"].string();
  }

  std::optional<SimulatedWorld> world;

 private:
  std::size_t seen_ = 0;
};

TEST_F(Failures, AShutdownStopsAStatefulSetFromTheTopAndItStartsElsewhereFromTheBottom) {
  start({.machines = "a b"});
  b().node().usual_program.lingers = 3s;
  run_on_b({keeper().in_set("StatefulSet", 3, with_claim("shared"))});
  b().node().shut_down();
  world->advance(1min);

  EXPECT_THAT(happenings(), ElementsAre("db-2 SIGTERM on b", "db-2 exit on b", "db-1 SIGTERM on b", "db-1 exit on b",
                                        "db-0 SIGTERM on b", "db-0 exit on b", "db-0 start on a", "db-1 start on a",
                                        "db-2 start on a"));
  EXPECT_THAT(world->events("sts/db"),
              IsSupersetOf({"AwaitingStop: db-0 is replaced once the node b, which is shutting down, has stopped it",
                            "AwaitingOrdinal: db-2 is started once db-0 is available",
                            "HandedOver: db-0 was stopped by the shutdown of the node b, and is made anew",
                            "Placed: db-0 goes to the node a"}));
}

TEST_F(Failures, AShutdownThatIsShortOfTimeOverlapsTheOrdinalsAndOutlivesItsAgent) {
  start({.machines = "b"});
  b().node().usual_program.lingers = kForever;
  run_on_b({keeper().grace(100s).in_set("StatefulSet", 3, with_claim("local"))});
  b().node().shut_down();
  EXPECT_THAT(seconds_until("db-1 SIGTERM on b"), between(9, 9.1));
  world->advance(1s);
  b().node().crash_agent();
  b().node().start_agent();
  EXPECT_THAT(seconds_until("db-0 SIGTERM on b"), between(8.9, 9.1));
  EXPECT_THAT(seconds_until("db-2 SIGKILL on b"), between(80.9, 81.1));
  EXPECT_THAT(seconds_until("db-0 SIGKILL on b"), between(18.9, 19.1));
}

TEST_F(Failures, AParallelSetStopsTogether) {
  start();
  b().node().usual_program.lingers = 3s;
  run_on_b({keeper().in_set("StatefulSet", 2, with_claim("shared", "podManagementPolicy: Parallel"))});
  b().node().shut_down();
  world->advance(1s);
  EXPECT_THAT(happenings(), UnorderedElementsAre("db-0 SIGTERM on b", "db-1 SIGTERM on b"));
}

TEST_F(Failures, AReplicaIsReplacedAtOnceWhileTheOldOneWaitsForItsTier) {
  start({.machines = "a b"});
  b().node().run(pod("batch"), {.lingers = 20s});
  world->apply(pod("web")
                   .priority_class("system-cluster-critical")
                   .spec("tolerations", "[{operator: Exists}]")
                   .in_set("ReplicaSet", 2));
  world->advance(5s);
  ASSERT_THAT(world->running("web"), ElementsAre("a", "b"));

  b().node().shut_down();
  world->advance(1s);
  EXPECT_THAT(world->running("web"), ElementsAre("a", "a", "b"));
  world->advance(20s);
  EXPECT_THAT(world->running("web"), ElementsAre("a", "a"));
  EXPECT_THAT(world->coordinator().cluster().dependents(world->find("rs/web")->uid), SizeIs(2));
}

TEST_F(Failures, ACancelSparesAReplicaThatHadNowhereToGo) {
  start({.machines = "b"});
  b().node().run(pod("batch"), {.lingers = 20s});
  world->apply(pod("web").priority_class("system-cluster-critical").in_set("ReplicaSet", 1));
  world->advance(5s);
  b().node().shut_down();
  world->advance(5s);
  b().node().cancel();
  world->advance(1min);
  EXPECT_THAT(happenings(), Contains(StartsWith("web")).Times(1));
  EXPECT_EQ(world->field("rs/web", "status.readyReplicas"), "1");
}

TEST_F(Failures, ASetThatNamesANodeWhichIsShuttingDownMakesOnePodThatWaits) {
  run_on_b({pod("web").spec("nodeName", "b").in_set("ReplicaSet", 1)});
  b().node().shut_down();
  world->advance(5min);
  EXPECT_THAT(world->coordinator().cluster().list("Pod"), SizeIs(1));
  b().node().reboot();
  settle();
  EXPECT_THAT(world->running("web"), ElementsAre("b"));
}

TEST_F(Failures, APodWithALocalVolumeIsNeverFencedAndWaitsForItsNode) {
  run_on_b({with_failover(keeper().in_set("StatefulSet", 1, with_claim("local")), "30s")});
  const std::string waiting = "AwaitingNode: db-0 waits for the node b, which holds the volume of its claim data-db-0";
  b().cut();
  world->advance(5min);
  EXPECT_THAT(happenings(), IsEmpty());
  EXPECT_THAT(world->events("sts/db"), Contains(waiting));

  b().restore_link();
  world->advance(2h);
  b().node().shut_down();
  world->advance(2h);
  EXPECT_THAT(world->events("sts/db"), Contains(waiting));
  b().node().reboot();
  world->advance(5s);
  EXPECT_THAT(happenings(), ElementsAre("db-0 SIGTERM on b", "db-0 exit on b", "db-0 start on b"));
}

TEST_F(Failures, ASilentNodesReplicasAreUnreadyAfterTheGraceAndReplacedAfterTheirToleration) {
  const std::string tolerations = "[{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute";
  run_on_b({pod("usual").in_set("ReplicaSet", 1),
            pod("brief").spec("tolerations", tolerations + ", tolerationSeconds: 5}]").in_set("ReplicaSet", 1),
            pod("patient").spec("tolerations", tolerations + "}]").in_set("ReplicaSet", 1)});
  b().cut();
  const auto seconds_until_copy = [this](const char* set) {
    return world->await(set, [&] { return world->running(set).size() == 2; }) / kSecond;
  };
  EXPECT_THAT(world->await("Unknown", [&] { return readiness("node/b") == "Unknown"; }) / kSecond, between(15, 20));
  EXPECT_EQ(world->field("rs/patient", "status.readyReplicas"), "0");
  EXPECT_THAT(seconds_until_copy("brief"), between(5, 6.2));
  EXPECT_THAT(seconds_until_copy("usual"), between(34.8, 35.2));
  world->advance(10min);

  b().restore_link();
  settle();
  EXPECT_THAT(world->running(""), UnorderedElementsAre("a", "b", "c"));
  EXPECT_THAT(world->running("patient"), ElementsAre("b"));
}

TEST_F(Failures, NothingIsEvictedWhileMostNodesAreSilentNorAtOnceWhenTheyReturn) {
  run_on_b({pod("web").in_set("ReplicaSet", 1)});
  for (const char* name : {"b", "c"}) (*world)[name].cut();
  world->advance(10min);
  EXPECT_THAT(happenings(), IsEmpty());
  EXPECT_THAT(world->events("node/b"), Contains(StartsWith("EvictionPaused")));

  (*world)["c"].restore_link();
  EXPECT_THAT(world->await("a replacement", [&] { return world->running("web").size() == 2; }) / kSecond,
              between(40, 55));
}

TEST_F(Failures, ANewCoordinatorWaitsFromTheBeginning) {
  run_on_b({pod("web").in_set("ReplicaSet", 1),
            with_failover(keeper().in_set("StatefulSet", 1, with_claim("shared")), "50s")});
  b().node().power_off();
  world->advance(40s);
  world->coordinator().kill();
  world->coordinator().start();
  EXPECT_THAT(world->await("db-0", [&] { return !world->running("db").empty(); }) / kSecond, between(52, 52.5));
  EXPECT_THAT(world->await("web", [&] { return !world->running("web").empty(); }) / kSecond, between(7.5, 8.5));
}

TEST_F(Failures, ALeasedPodIsDeadWithinItsLeaseAndMovesAfterAMargin) {
  start({.machines = "a b"});
  b().node().usual_program.lingers = kForever;
  run_on_b({with_failover(keeper().in_set("StatefulSet", 1, with_claim("shared")), "50s")});
  b().cut();
  EXPECT_THAT(seconds_until("db-0 fenced on b"), between(35, 40));
  EXPECT_THAT(seconds_until("db-0 SIGKILL on b"), between(9.9, 10));
  EXPECT_THAT(seconds_until("db-0 start on a"), between(2, 2.3));
  EXPECT_THAT(
      world->events("sts/db"),
      IsSupersetOf({"AwaitingLease: db-0 moves once the node b has been silent for 52s, by when its lease has run out",
                    "FailedOver: db-0 is taken off the node b: its lease of 50s has run out"}));
}

TEST_F(Failures, TheMarginCoversAClockThatRunsNearlyTwoPerCentSlow) {
  start({.machines = "a b", .lag = 19});
  b().node().usual_program.lingers = kForever;
  run_on_b({with_failover(keeper().in_set("StatefulSet", 1, with_claim("shared")), "1h")});
  b().cut();
  world->advance(62min);
  EXPECT_THAT(happenings(), ElementsAre("db-0 fenced on b", "db-0 SIGKILL on b", "db-0 start on a"));
}

TEST_F(Failures, AStopIsConfirmedOnlyAfterTheSyncAndTheSetSaysSo) {
  start({.machines = "a b"});
  run_on_b({keeper().in_set("StatefulSet", 1, with_claim("shared"))});
  b().node().syncs_fail = true;
  b().node().shut_down();
  world->advance(5min);
  EXPECT_THAT(world->running("db"), IsEmpty());
  EXPECT_THAT(world->events("sts/db"), Contains("AwaitingSync: db-0 has ended on the node b. Its stop is not confirmed "
                                                "until its writes are safe: Input/output error"));
  b().node().syncs_fail = false;
  EXPECT_LT(seconds_until("db-0 start on a"), 2.2);
}

TEST_F(Failures, AStopThatAFullDiskKeptOffTheRecordIsNotUndoneByTheNextAgent) {
  start({.machines = "a b"});
  run_on_b({keeper().in_set("StatefulSet", 1, with_claim("shared"))});
  b().node().set_disk_full(true);
  world->remove("pod/db-0");
  world->advance(5s);
  b().cut();
  b().node().crash_agent();
  b().node().set_disk_full(false);
  b().node().start_agent();
  world->advance(1min);
  EXPECT_THAT(happenings(), ElementsAre("db-0 SIGTERM on b", "db-0 exit on b", "db-0 start on a"));
}

TEST_F(Failures, AnOutOfServiceTaintCountsOnlyIfTheNodeHasNotBeenHeardFromSince) {
  const json::value taint =
      from_yaml("{spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoSchedule}]}}");
  start({.machines = "a b"});
  run_on_b({keeper().in_set("StatefulSet", 1, with_claim("shared"))});
  world->patch("node/b", taint);
  world->advance(1min);
  b().cut();
  world->advance(5min);
  EXPECT_THAT(world->events("sts/db"), Contains(HasSubstr("out-of-service=true:NoExecute --overwrite")));

  b().restore_link();
  world->advance(1min);
  b().node().power_off();
  world->patch("node/b", taint);
  EXPECT_THAT(seconds_until("db-0 start on a"), between(15, 20.2));
}

TEST_F(Failures, APodThatNamesASilentNodeStartsWhenItReturns) {
  start();
  b().cut();
  world->advance(1min);
  world->apply(pod("bare").spec("nodeName", "b").yaml());
  world->advance(5min);
  b().restore_link();
  world->advance(20s);
  EXPECT_THAT(world->running("bare"), ElementsAre("b"));
}

TEST_F(Failures, APodThatACancelCatchesInMidStopRunsAgainAndIsListedSo) {
  start({.machines = "b"});
  b().node().usual_program.lingers = 2s;
  run_on_b({keeper().in_set("StatefulSet", 1, with_claim("shared"))});
  b().node().shut_down();
  world->advance(1s);
  ASSERT_TRUE(world->find("pod/db-0")->condition("DisruptionTarget"));
  b().node().cancel();
  world->advance(5s);
  EXPECT_EQ(readiness("pod/db-0"), "True");
  EXPECT_FALSE(world->find("pod/db-0")->condition("DisruptionTarget"));
  EXPECT_THAT(world->events("node/b"), IsSupersetOf({StartsWith("NodeShutdown"), StartsWith("NodeReady")}));
}

TEST_F(Failures, ASetSaysWhatElseASilentNodeHoldsUp) {
  const PodBuilder tolerant =
      keeper().spec("tolerations", "[{key: node.kubernetes.io/out-of-service, operator: Exists}]");
  run_on_b({tolerant.in_set("StatefulSet", 2, with_claim("shared")),
            keeper("pinned").in_set("StatefulSet", 1, with_claim("local")),
            pod("web").in_set("Deployment", 1, "{strategy: {type: Recreate}}")});
  b().node().power_off();
  world->advance(30s);
  world->patch("sts/db", from_yaml("{spec: {replicas: 1}}"));
  world->patch("deploy/web", from_yaml("{spec: {template: {metadata: {annotations: {version: '2'}}}}}"));
  world->advance(1s);
  EXPECT_THAT(world->events("sts/db"),
              AllOf(Contains("AwaitingOrdinal: db-1 is removed once db-0 is available"),
                    Contains(HasSubstr("kubectl delete node b, since the pod tolerates the taint"))));
  EXPECT_THAT(world->events("deploy/web"), Contains(StartsWith("AwaitingProof: Recreate waits for web-")));

  world->remove("sts/db");
  world->advance(2h);
  world->apply(tolerant.in_set("StatefulSet", 1, with_claim("shared")));
  world->advance(1s);
  EXPECT_THAT(world->events("sts/db"), Contains(StartsWith("AwaitingProof: db-0 may still be running")));
  world->remove("node/b");
  world->advance(1s);
  EXPECT_THAT(world->events("sts/pinned"), Contains(HasSubstr("There is no such node")));
}

TEST_F(Failures, ANodeThatIsKnownToBeOffDoesNotPauseEviction) {
  run_on_b({pod("web").in_set("ReplicaSet", 1)});
  for (const char* name : {"b", "c"}) (*world)[name].node().power_off();
  world->advance(5min);
  world->patch("node/c", from_yaml("{spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}}"));
  world->advance(42s);
  EXPECT_THAT(world->running("web"), ElementsAre("a"));
}

TEST_F(Failures, ALongOutageOfTheCoordinatorStopsLeasedPodsAloneAndTheyComeBackInPlace) {
  start({.settings = {.failover_after = 30s}});
  run_on_b({keeper().in_set("StatefulSet", 1, with_claim("shared")),
            with_failover(keeper("log").in_set("StatefulSet", 1, with_claim("shared")), "never")});
  world->coordinator().kill();
  world->advance(10min);
  world->coordinator().start();
  world->advance(5s);
  EXPECT_THAT(happenings(), ElementsAre("db-0 fenced on b", "db-0 exit on b", "db-0 start on b"));
  EXPECT_THAT(world->events("pod/db-0"), Contains(StartsWith("LeaseExpired")));
}

TEST_F(Failures, WithoutALeaseAPodWaitsForProofAndAnEventSaysHowToGiveIt) {
  for (const bool by_taint : {true, false}) {
    start({.machines = "a b"});
    run_on_b({keeper().in_set("StatefulSet", 1, with_claim("shared"))});
    EXPECT_THROW(world->remove("node/b"), std::runtime_error);
    b().node().power_off();
    world->advance(3h);
    EXPECT_THAT(happenings(), IsEmpty());
    EXPECT_THAT(world->events("sts/db"),
                Contains(HasSubstr("kubectl taint node b node.kubernetes.io/out-of-service=true:NoExecute")));

    by_taint
        ? world->patch("node/b",
                       from_yaml("{spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}}"))
        : world->remove("node/b");
    EXPECT_LT(seconds_until("db-0 start on a"), 0.2);
  }
}

TEST_F(Failures, TheOutOfServiceTaintIsNoProofWhileTheNodeIsHeardFrom) {
  start({.machines = "a b"});
  b().node().usual_program.lingers = 5s;
  run_on_b({keeper().in_set("StatefulSet", 1, with_claim("shared"))});
  world->patch("node/b", from_yaml("{spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}}"));
  world->advance(10s);
  EXPECT_THAT(happenings(), ElementsAre("db-0 SIGTERM on b", "db-0 exit on b", "db-0 start on a"));
}

TEST_F(Failures, ARebootWithoutTheCoordinatorStartsAllButTheMovableStatefulPods) {
  run_on_b({pod("web").in_set("ReplicaSet", 1), keeper("pinned").in_set("StatefulSet", 1, with_claim("local")),
            keeper().in_set("StatefulSet", 1, with_claim("shared"))});
  world->coordinator().kill();
  world->advance(1s);
  b().node().shut_down();
  world->advance(1s);
  b().node().reboot();
  world->advance(1min);
  EXPECT_THAT(b().view().running_pods(),
              UnorderedElementsAre(Field(&SimulatedNode::RunningPod::name, StartsWith("web")),
                                   Field(&SimulatedNode::RunningPod::name, "pinned-0")));
  EXPECT_EQ(b().node().status("db-0", "containerStatuses.0.state.waiting.reason"), "AwaitingCoordinator");
  world->coordinator().start();
  settle();
  EXPECT_THAT(world->running(""), ElementsAre("b", "b", "b"));
}

TEST_F(Failures, WithoutTheCoordinatorAMovablePodThatCrashesIsRestartedEvenByANewAgent) {
  start();
  b().node().usual_program.runs_for = 1min;
  run_on_b({keeper().in_set("StatefulSet", 1, with_claim("shared"))});
  world->coordinator().kill();
  b().node().crash_agent();
  b().node().start_agent();
  world->advance(1min);
  EXPECT_THAT(happenings(), ElementsAre("db-0 exit on b", "db-0 start on b"));
}

TEST_F(Failures, AReturningNodeWithAStaleFeedGetsNoLeaseForAPodThatHasMoved) {
  start({.machines = "a b"});
  run_on_b({with_failover(keeper().in_set("StatefulSet", 1, with_claim("shared")), "30s")});
  b().cut({.requests = false, .replies = false, .feed = true});
  b().node().freeze_agent();
  world->advance(1min);
  b().node().thaw_agent();
  world->advance(1min);
  EXPECT_THAT(happenings(), ElementsAre("db-0 fenced on b", "db-0 exit on b", "db-0 start on a"));
}

TEST_F(Failures, ANextCoordinatorMarksThePodsOfANodeThatTheLastOneMarked) {
  run_on_b({pod("web").in_set("ReplicaSet", 1)});
  b().node().run(pod("own"));
  world->advance(1s);
  const auto before = world->coordinator().cluster().share(world->find("pod/own-b")->key);
  b().cut();
  world->advance(25s);
  ASSERT_EQ(readiness("pod/own-b"), "False");
  // As if the second write had never been made.
  world->coordinator().kill();
  world->coordinator().put_on_disk(before);
  world->coordinator().start();
  ASSERT_EQ(readiness("pod/own-b"), "True");
  world->advance(1s);
  EXPECT_EQ(readiness("pod/own-b"), "False");
}

TEST_F(Failures, ALeaseThatIsTooShortIsRefusedAndNoneCanBeChanged) {
  start({.settings = {.failover_after = 20s}});
  const std::string set = keeper().in_set("StatefulSet", 1, with_claim("shared"));
  const auto refusal = [](const std::function<void()>& attempt) -> std::string {
    try {
      attempt();
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_THAT(
      refusal([&] { world->apply(with_failover(set, "24s")); }),
      HasSubstr("must be at least 25s: the pod's terminationGracePeriodSeconds of 10s, and three renewals of 5s"));
  EXPECT_THAT(refusal([&] { world->apply(with_failover(set, "60")); }), HasSubstr("must be a duration like 60s"));
  const std::string in_template = keeper()
                                      .metadata("annotations", "{podkeeper/failover-after: 60s}")
                                      .in_set("StatefulSet", 1, with_claim("shared"));
  EXPECT_THAT(refusal([&] { world->apply(in_template); }),
              HasSubstr("belongs in the metadata of a StatefulSet itself"));
  world->apply(set);
  settle();
  EXPECT_THAT(world->events("sts/db"), Contains(HasSubstr("the setting statefulFailoverAfter must be at least 25s")));

  world->apply(with_failover(set, "25s"));
  settle();
  EXPECT_EQ(world->field("pod/db-0", "metadata.annotations"), "");
  EXPECT_THAT(world->events("sts/db"), Contains(StartsWith("LeaseOutdated")));
  world->remove("pod/db-0");
  settle();
  EXPECT_EQ(world->find("pod/db-0")->annotation("podkeeper/failover-after").text(), "25s");
  for (const char* change :
       {"{podkeeper/failover-after: 30s}", "{podkeeper/failover-after: null}", "{podkeeper/pinned-by: x}"}) {
    const json::value merge = from_yaml(std::string{"{metadata: {annotations: "} + change + "}}");
    EXPECT_THAT(refusal([&] { world->patch("pod/db-0", merge); }), HasSubstr("is fixed for the life of a pod"));
  }
  const coordinator::StoredObject* lease = world->coordinator().cluster().find({"Lease", "kube-node-lease", "a"});
  EXPECT_FALSE(world->coordinator().writer().remove(*lease, {}));
}

TEST_F(Failures, APodWhoseEndAFullDiskKeptOffTheRecordDoesNotComeBackBesideItsReplacement) {
  start({.machines = "b"});
  run_on_b({keeper().in_set("StatefulSet", 1, with_claim("local")), pod("web").in_set("ReplicaSet", 1)});
  SimulatedMachine& machine = (*world)["b"];
  machine.node().set_disk_full(true);
  machine.node().shut_down();
  world->await("the end to be reported", [&] { return world->field("pod/db-0", "spec.nodeName").empty(); });
  world->advance(500ms);
  machine.node().set_disk_full(false);
  machine.node().cancel();
  world->await("the replacements", [&] { return world->running("").size() == 2; });

  machine.cut();
  machine.node().reboot();
  world->advance(10s);

  EXPECT_EQ(world->running("db-0").size(), 1);
  EXPECT_EQ(world->running("web").size(), 1);
}

}  // namespace
}  // namespace podkeeper::testing
