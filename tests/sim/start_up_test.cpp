// Assigned pods in a node's start-up by priority, with the real agent and coordinator on simulated clocks.
#include <gmock/gmock.h>

#include "tests/simulator/fixture.h"
#include "tests/simulator/simulated_world.h"

namespace podkeeper::testing {
namespace {

class ClusterStartUp : public ::testing::Test {
 protected:
  // The node a gets the set db, and has the pod web in its directory.
  void run_set_above_web(int replicas, const std::string& storage_class, const std::string& machines = "a") {
    world.emplace(SimulatedWorld::Options{.machines = machines});
    world->advance(1s);
    const auto cordon_b = [&](bool is_on) {
      if (machines != "a") world->patch("node/b", {{"spec", {{"unschedulable", is_on}}}});
    };
    cordon_b(true);
    world->apply(pod_ready_after(5s, "db")
                     .priority_class("system-cluster-critical")
                     .with("volumeMounts", "[{name: data, mountPath: /data}]")
                     .in_set("StatefulSet", replicas, with_claim(storage_class)));
    node().run(pod("web"));
    world->advance(1min);
    cordon_b(false);
    ASSERT_THAT(world->running("db"), ::testing::SizeIs(replicas));
  }
  void shut_down() {
    node().shut_down();
    world->advance(1min);
  }
  void come_back(const std::function<void(SimulatedNode&)>& how) {
    back_at_ = node().now();
    how(node());
    world->advance(1min);
  }
  double start_of(const std::string& name) {
    const Happening last = node().timeline(name).back();
    return last.what == "start" ? std::chrono::duration<double>{last.time - back_at_}.count() : -1;
  }
  SimulatedNode& node() { return (*world)["a"].node(); }

  std::optional<SimulatedWorld> world;

 private:
  Duration back_at_{};
};

TEST_F(ClusterStartUp, EachOrdinalThatTheShutdownEndedIsReadyBeforeALowerPriorityStarts) {
  run_set_above_web(3, "local");
  for (const auto how : {&SimulatedNode::reboot, &SimulatedNode::cancel}) {
    shut_down();
    come_back(how);
    EXPECT_THAT(start_of("db-2"), between(10, 12));
    EXPECT_THAT(start_of("web") - start_of("db-2"), between(5, 5.5));
  }
}

TEST_F(ClusterStartUp, AfterAPowerCutAMovablePodIsConfirmedAndReadyFirst) {
  run_set_above_web(1, "shared");
  come_back(&SimulatedNode::reboot);
  EXPECT_THAT(start_of("db-0"), between(0, 1));
  EXPECT_THAT(start_of("web") - start_of("db-0"), between(5, 5.5));
}

TEST_F(ClusterStartUp, ACoordinatorThatDoesNotAnswerIsWaitedForTenSeconds) {
  run_set_above_web(1, "local");
  shut_down();
  (*world)["a"].cut();
  come_back(&SimulatedNode::reboot);
  EXPECT_THAT(start_of("web"), between(9.8, 10.2));
}

TEST_F(ClusterStartUp, ItIsNotWaitedForByAPodOfNoLowerPriority) {
  run_set_above_web(1, "local");
  node().run(pod("peer").priority_class("system-cluster-critical"));
  world->advance(1s);
  shut_down();
  (*world)["a"].cut();
  come_back(&SimulatedNode::reboot);
  EXPECT_THAT(start_of("peer"), between(0, 0.2));
}

TEST_F(ClusterStartUp, APodThatHasMovedAwayCostsTwoSeconds) {
  run_set_above_web(1, "shared", "a b");
  shut_down();
  ASSERT_THAT(world->running("db"), ::testing::ElementsAre("b"));
  come_back(&SimulatedNode::reboot);
  EXPECT_THAT(start_of("web"), between(2, 2.5));
}

TEST_F(ClusterStartUp, AServiceLeadsToThePodByTheTimeThatItsClientStarts) {
  run_set_above_web(1, "local");
  world->apply(
      "{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {selector: {app: db}, ports: [{port: 1}]}}");
  world->advance(5s);
  shut_down();
  std::optional<std::size_t> targets;
  SimulatedNode& client_node = node();
  client_node.on_happening = [&](const std::string& name, const std::string& what) {
    if (name == "web" && what == "start") targets = client_node.network().forwards.at(0).targets.size();
  };
  client_node.reboot();
  world->advance(4s);
  (*world)["a"].cut({.requests = false, .replies = false});
  world->advance(2s);
  EXPECT_TRUE(client_node.find("db-0").container(0).ready());
  EXPECT_EQ(targets, std::nullopt);
  world->advance(2s);
  EXPECT_EQ(targets, 0) << "a coordinator that does not list it is not waited for";

  (*world)["a"].restore_link();
  world->advance(1min);
  shut_down();
  come_back(&SimulatedNode::reboot);
  EXPECT_EQ(targets, 1);
  EXPECT_THAT(start_of("web") - start_of("db-0"), between(5, 5.5));
}

}  // namespace
}  // namespace podkeeper::testing
