// Endpoints, and how a pod leaves them, with the real agent and coordinator on simulated clocks.
#include <gmock/gmock.h>

#include "tests/simulator/fixture.h"
#include "tests/simulator/simulated_world.h"
#include "tests/support/web_server.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;
using Verdict = agent::ProbeResult::Verdict;

PodBuilder server() {
  return pod("web")
      .metadata("annotations", "{podkeeper/network: pod}")
      .with("readinessProbe", "{tcpSocket: {port: 80}, initialDelaySeconds: 3, periodSeconds: 1}");
}

// Without that of the Service `kubernetes`.
std::vector<runtime::Forward> own_forwards(const SimulatedMachine& machine) {
  std::vector<runtime::Forward> forwards = machine.view().network().forwards;
  std::erase_if(forwards, [](const runtime::Forward& forward) { return forward.port == 443; });
  return forwards;
}

class Leaving : public Test {
 protected:
  // The first pod is on b.
  void serve(int replicas, const PodBuilder& pod = server(), const std::string& machines = "a b c") {
    world.emplace(SimulatedWorld::Options{.machines = machines});
    cordon("a c", true);
    world->apply(pod.in_set("ReplicaSet", 1) + "\n---\n" + service("web"));
    world->advance(10s);
    first = world->coordinator().cluster().list("Pod").at(0)->key.name;
    address = Ipv4::parse(world->field("pod/" + first, "status.podIP")).value();
    cordon("a c", false);
    world->patch("rs/web", {{"spec", {{"replicas", replicas}}}});
    world->advance(10s);
    ASSERT_EQ(world->unrest(), "");
  }
  void cordon(const char* names, bool is_on) {
    for (const std::string_view name : words(names)) {
      const std::string node = "node/" + std::string{name};
      if (world->find(node) != nullptr) world->patch(node, {{"spec", {{"unschedulable", is_on}}}});
    }
    world->advance(100ms);
  }
  SimulatedNode& b() { return (*world)["b"].node(); }
  void evict() { world->ask("POST", "pod/" + first + "/eviction", json::object{}); }

  bool has_happened(const std::string& what) const {
    return std::ranges::count(world->history(), first + " " + what + " on b", &Happening::what) > 0;
  }
  double seconds_until(const std::string& what) {
    return std::chrono::duration<double>{world->await(what, [&] { return has_happened(what); })}.count();
  }
  // The machines whose rules would send the first pod a new connection.
  std::string senders() {
    std::string names;
    for (const SimulatedMachine& machine : world->machines()) {
      const auto targets = own_forwards(machine).at(0).targets;
      if (std::ranges::count(targets, address, &runtime::Target::address) > 0) names += machine.name();
    }
    return names;
  }

  std::optional<SimulatedWorld> world;
  std::string first;
  Ipv4 address;
};

TEST_F(Leaving, TheHookComesAsSoonAsEveryNodeHasDroppedThePod) {
  serve(2, server().pre_stop({"flush"}));
  ASSERT_EQ(senders(), "abc");
  world->remove("pod/" + first);
  EXPECT_THAT(seconds_until("preStop"), between(0.01, 0.3));
  EXPECT_EQ(senders(), "");
}

TEST_F(Leaving, RequestsInFlightAreWaitedForUpToASecond) {
  for (const auto& [lasting, waited] : {std::pair{500ms, 0.5}, std::pair{9000ms, 1.0}}) {
    serve(2);
    b().requests_take = lasting;
    world->remove("pod/" + first);
    EXPECT_THAT(seconds_until("SIGTERM"), between(waited, waited + 0.3));
  }
}

TEST_F(Leaving, BothWaitsAreBoundedAndCountAgainstTheGrace) {
  serve(2, server().grace(10s).pre_stop_sleep(3s));
  (*world)["c"].node().freeze_agent();
  b().requests_take = 1h;
  b().set_program_of_running(first, {.lingers = kForever});
  world->remove("pod/" + first);
  const double signalled = seconds_until("SIGTERM");
  EXPECT_THAT(signalled, between(4.9, 5.1));
  EXPECT_THAT(signalled + seconds_until("SIGKILL"), between(10, 10.2));
}

TEST_F(Leaving, APodWithASecondOfGraceStillGetsItsHook) {
  serve(2, server().grace(1s).pre_stop({"flush"}));
  (*world)["c"].node().freeze_agent();
  world->remove("pod/" + first);
  EXPECT_THAT(seconds_until("preStop"), between(0.75, 0.9));
}

TEST_F(Leaving, ASilentNodeIsNotWaitedFor) {
  serve(1);
  (*world)["c"].cut();
  world->advance(25s);
  world->remove("pod/" + first);
  EXPECT_THAT(seconds_until("SIGTERM"), between(0, 0.3));
}

TEST_F(Leaving, WithoutACoordinatorThePodLeavesItsOwnNodesRulesAndAllTiersWaitUnderASecond) {
  serve(2);
  world->apply(priority_class("high", 10));
  world->apply(pod("late").priority_class("high").spec("nodeName", "b").metadata("labels", "{app: late}").yaml());
  world->apply(service("late"));
  world->advance(5s);
  world->coordinator().pause();
  b().shut_down();
  EXPECT_LE(world->await("the shutdown", [&] { return (*world)["b"].view().running_pods().empty(); }), 1s);
  const auto& forwards = b().network().forwards;
  EXPECT_THAT(forwards.at(1).targets, ElementsAre(Field(&runtime::Target::address, Ne(address))));
}

TEST_F(Leaving, AStopGoesOnFromWhereAKilledAgentLeftIt) {
  serve(2);
  b().requests_take = 1h;
  world->remove("pod/" + first);
  world->advance(500ms);
  b().crash_agent();
  b().start_agent();
  EXPECT_THAT(seconds_until("SIGTERM"), between(0.5, 0.8));
}

TEST_F(Leaving, TheLastPodServesUntilItsReplacementIsReady) {
  for (const bool is_shutdown : {false, true}) {
    serve(1);
    cordon("b", true);
    is_shutdown ? b().shut_down() : evict();
    world->advance(2500ms);
    EXPECT_EQ(senders(), "abc");
    EXPECT_THAT(seconds_until("SIGTERM"), between(0.5, 2));
    EXPECT_EQ(senders(), "");
  }
}

TEST_F(Leaving, ItDoesNotWaitIfAnotherServesOrNoOtherNodeHasTheReplacementOrItWasJustDeleted) {
  serve(2);
  b().shut_down();
  EXPECT_THAT(seconds_until("SIGTERM"), between(0, 0.3));

  serve(1, server(), "b");
  b().shut_down();
  EXPECT_THAT(seconds_until("SIGTERM"), between(0, 0.3));

  serve(1, server(), "b");
  evict();
  EXPECT_THAT(seconds_until("SIGTERM"), between(0, 0.3));

  serve(1);
  cordon("b", true);
  world->remove("pod/" + first);
  EXPECT_THAT(seconds_until("SIGTERM"), between(0, 0.3));
}

TEST_F(Leaving, AReplacementThatNeverGetsReadyIsAwaitedOnlyWhileThereIsTimeToSpare) {
  const auto stall = [&] {
    serve(1);
    cordon("b", true);
    for (const char* name : {"a", "c"}) (*world)[name].node().usual_verdict = Verdict::kFailed;
    b().set_program_of_running(first, {.lingers = kForever});
  };
  stall();
  evict();
  EXPECT_THAT(seconds_until("SIGTERM"), between(15, 16));
  EXPECT_THAT(seconds_until("SIGKILL"), between(14, 15));

  // Of the budget of 120 s, the pod keeps its 30.
  stall();
  b().shut_down();
  EXPECT_THAT(seconds_until("SIGTERM"), between(86, 88));
  EXPECT_THAT(seconds_until("SIGKILL"), between(29, 30));
}

TEST_F(Leaving, TheWaitForAReplacementEndsWithinASecondOfTheCoordinatorsLastWord) {
  serve(1);
  b().shut_down();
  world->advance(1s);
  world->coordinator().pause();
  EXPECT_THAT(seconds_until("SIGTERM"), between(0.5, 1));
}

TEST_F(Leaving, AnEvictedPodWaitsOnThroughTheRestartOfEitherDaemon) {
  serve(1);
  cordon("b", true);
  evict();
  world->advance(300ms);
  b().crash_agent();
  b().start_agent();
  world->advance(300ms);
  world->coordinator().kill(true);
  world->coordinator().start();
  EXPECT_THAT(seconds_until("SIGTERM"), between(2.4, 4));
  EXPECT_EQ(senders(), "");
}

TEST_F(Leaving, APodThatHasBeenSignalledGetsNothingWhileTheLastOneWaits) {
  serve(2);
  const auto pods = world->coordinator().cluster().list("Pod");
  const std::string second = pods.at(pods.at(0)->key.name == first ? 1 : 0)->key.name;
  world->patch("node/" + world->field("pod/" + second, "spec.nodeName"), {{"spec", {{"unschedulable", true}}}});
  b().set_program_of_running(first, {.lingers = 20s});
  world->remove("pod/" + first);
  seconds_until("SIGTERM");
  world->ask("POST", "pod/" + second + "/eviction", json::object{});
  world->advance(1s);
  EXPECT_THAT(world->events("pod/" + second), Contains(StartsWith("AwaitingReplacement")));
  EXPECT_EQ(senders(), "");
}

TEST_F(Leaving, AReadyNodeThatIsNotConnectedHasNotDroppedIt) {
  serve(2);
  (*world)["c"].node().crash_agent();
  world->coordinator().kill(true);
  world->coordinator().start();
  world->advance(2s);
  world->remove("pod/" + first);
  EXPECT_THAT(seconds_until("SIGTERM"), between(0.9, 1.1));
}

TEST_F(Leaving, SlicesThatWereOrphanedGoWhenTheServiceIsMadeAgain) {
  serve(1);
  world->ask("DELETE", "svc/web", {{"propagationPolicy", "Orphan"}});
  world->advance(1s);
  world->remove("pod/" + first);
  world->apply(service("web"));
  world->advance(10s);
  EXPECT_EQ(world->coordinator().cluster().list("EndpointSlice").size(), 1);
  EXPECT_EQ(world->unrest(), "");
}

TEST_F(Leaving, ACancelSparesAPodThatWasStillWaiting) {
  serve(1);
  b().shut_down();
  world->advance(1s);
  b().cancel();
  world->advance(1min);
  EXPECT_FALSE(has_happened("SIGTERM"));
  EXPECT_EQ(senders(), "abc");
  EXPECT_EQ(world->unrest(), "");
}

TEST_F(Leaving, ASilentNodesPodsLeaveTheRules) {
  serve(2);
  (*world)["b"].cut();
  world->advance(21s);
  EXPECT_EQ(senders(), "b");
}

TEST(Slices, HoldAHundredEndpointsEachAndGoWithTheirService) {
  SimulatedWorld world;
  world.apply(pod("web").metadata("annotations", "{podkeeper/network: pod}").in_set("ReplicaSet", 130) + "\n---\n" +
              service("web"));
  world.advance(10s);
  const coordinator::Cluster& cluster = world.coordinator().cluster();
  std::vector<std::size_t> sizes;
  for (const coordinator::StoredObject* slice : cluster.list("EndpointSlice"))
    sizes.push_back((*slice)["endpoints"].items().size());
  EXPECT_THAT(sizes, UnorderedElementsAre(100, 30));
  EXPECT_EQ(own_forwards(world["a"]).at(0).targets.size(), 130);

  world.remove("svc/web");
  world.advance(1s);
  EXPECT_THAT(cluster.list("EndpointSlice"), IsEmpty());
  EXPECT_EQ(world.find("endpoints/web"), nullptr);
}

TEST(Slices, ALocalTrafficPolicyKeepsToTheNodesOwnPods) {
  SimulatedWorld world;
  world.apply(server().spec("nodeName", "b").metadata("labels", "{app: web}").yaml());
  world.apply(service("web", "internalTrafficPolicy: Local, type: NodePort, ports: [{port: 80}]"));
  world.advance(10s);
  const auto counts = [&](const char* name) {
    std::vector<std::size_t> sizes;
    for (const runtime::Forward& forward : own_forwards(world[name])) sizes.push_back(forward.targets.size());
    return sizes;
  };
  EXPECT_THAT(counts("a"), ElementsAre(0, 1, 1));
  EXPECT_THAT(counts("b"), ElementsAre(1, 1, 1));
}

TEST(Addresses, OneThatAFinishedPodOnceHadIsNotFreedAgainByANewAgent) {
  SimulatedNode node{"nodeCIDRMaskSize: 29"};
  const auto own = [](const std::string& name) {
    return pod(name).metadata("annotations", "{podkeeper/network: pod}");
  };
  node.run(own("job").restart("Never"), {.runs_for = 1s});
  node.advance(5s);
  for (const char* name : {"a", "b", "c", "d", "e"}) node.run(own(name));
  ASSERT_EQ(node.find("e").record().address, node.find("job").record().address);

  node.crash_agent();
  node.start_agent();
  node.run(own("f"));

  EXPECT_EQ(node.find("f").record().address, "");
}

TEST(Ranges, ANodeThatIsLeftWithoutOneGetsNoPodThatNeedsAnAddress) {
  SimulatedWorld world{{.settings = {.network = {Ipv4Range::parse("10.244.0.0/23").value(), 24}}}};
  world.apply(server().in_set("ReplicaSet", 6));
  world.advance(10s);
  EXPECT_EQ(world.running("web").size(), 6);
  std::set<std::string> ranges;
  for (const std::string& name : world.running("web")) ranges.insert(world.field("node/" + name, "spec.podCIDR"));
  EXPECT_THAT(ranges, ElementsAre("10.244.0.0/24", "10.244.1.0/24"));
}

}  // namespace
}  // namespace podkeeper::testing
