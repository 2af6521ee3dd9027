// What the coordinator shows and does when a node goes, with the real agent on a simulated clock.
#include <gmock/gmock.h>

#include "manifests/columns/columns.h"
#include "tests/simulator/simulated_world.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

class NodeLoss : public Test {
 protected:
  // Returns the machine that runs it.
  SimulatedMachine& run_alone(const std::string& manifest, const std::string& name) {
    world.advance(1s);
    world.apply(manifest);
    world.advance(10s);
    return world[world.running(name).at(0)];
  }
  std::string row(const std::string& object) const {
    const manifests::PodSummary summary = manifests::summarize_pod(world.find(object)->document);
    return summary.ready + " " + summary.status;
  }

  SimulatedWorld world;
};

TEST_F(NodeLoss, ASilentNodesPodsAreNotShownAsRunningUntilItReturns) {
  SimulatedMachine& machine = run_alone(pod("db").in_set("StatefulSet", 1), "db");
  EXPECT_EQ(row("pod/db-0"), "1/1 Running");
  machine.cut();
  world.advance(21s);
  EXPECT_EQ(row("pod/db-0"), "0/1 NodeLost");
  machine.restore_link();
  world.advance(30s);
  EXPECT_EQ(row("pod/db-0"), "1/1 Running");
}

TEST_F(NodeLoss, ANodeWithAMissingOwnerStillFailsOverAndIsNeverCollected) {
  SimulatedMachine& machine = run_alone(pod("web").in_set("ReplicaSet", 1), "web");
  const std::string node = "node/" + machine.name();
  world.patch(node,
              from_yaml("{metadata: {ownerReferences: [{apiVersion: v1, kind: Namespace, name: x, uid: gone}]}}"));
  machine.node().power_off();
  world.advance(2min);

  EXPECT_THAT(world.running("web"), ElementsAre(Ne(machine.name())));
  EXPECT_THAT(world.events(node), Contains(StartsWith("NotCollected")));
  EXPECT_NE(world.find(node), nullptr);
}

TEST_F(NodeLoss, AStatefulSetOnAHostPathWaitsOutItsNodesReboot) {
  SimulatedMachine& machine = run_alone(pod("db")
                                            .with("volumeMounts", "[{name: data, mountPath: /data}]")
                                            .spec("volumes", "[{name: data, hostPath: {path: /srv/db}}]")
                                            .in_set("StatefulSet", 1),
                                        "db");
  machine.node().shut_down();
  world.advance(10s);
  machine.node().power_off();
  world.advance(10min);
  EXPECT_THAT(world.running("db"), IsEmpty());

  machine.node().reboot();
  world.advance(30s);
  EXPECT_THAT(world.running("db"), ElementsAre(machine.name()));
}

TEST_F(NodeLoss, APodThatNothingWouldReplaceWaitsForItsNode) {
  SimulatedMachine& machine = run_alone(pod("bare").yaml(), "bare");
  machine.node().power_off();
  world.advance(10min);
  machine.node().reboot();
  world.advance(30s);
  EXPECT_THAT(world.running("bare"), ElementsAre(machine.name()));
}

TEST_F(NodeLoss, UnderRecreateAShutdownsReplacementWaitsForTheStop) {
  for (SimulatedMachine& machine : world.machines()) machine.node().usual_program.lingers = 10s;
  SimulatedMachine& machine = run_alone(pod("web").in_set("Deployment", 1, "{strategy: {type: Recreate}}"), "web");
  machine.node().shut_down();
  world.advance(9s);
  EXPECT_THAT(world.running("web"), ElementsAre(machine.name()));
  world.advance(2s);
  EXPECT_THAT(world.running("web"), ElementsAre(Ne(machine.name())));
}

}  // namespace
}  // namespace podkeeper::testing
