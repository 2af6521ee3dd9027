#include "tests/sim/coordinator/kinds/tasks.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

class DaemonSets : public TaskTest {
 protected:
  std::vector<std::string> homes() const { return cluster.column("pods", "spec.nodeName"); }
  std::vector<std::string> images() const { return cluster.column("pods", "spec.containers.0.image"); }
  std::string status(const std::string& field) const { return cluster.field("ds/work", "status." + field); }
  void make_newest_ready() {
    cluster.set_status(cluster.names().back(), "{phase: Running, conditions: [{type: Ready, status: 'True'}]}");
  }
};

TEST_F(DaemonSets, FollowTheNodesLabelsAndTaintsButNotACordon) {
  cluster.patch("node/a", "{metadata: {labels: {disk: fast}}, spec: {unschedulable: true}}");
  cluster.patch("node/b", "{metadata: {labels: {disk: fast}}}");
  cluster.apply(task().spec("nodeSelector", "{disk: fast}").in_daemon_set());
  EXPECT_THAT(homes(), ElementsAre("a", "b"));

  cluster.patch("node/b", "{spec: {taints: [{key: busy, effect: NoSchedule}]}}");
  cluster.patch("node/c", "{metadata: {labels: {disk: fast}}}");
  EXPECT_THAT(homes(), ElementsAre("a", "b", "c"));
  EXPECT_EQ(status("desiredNumberScheduled") + status("numberReady") + status("numberMisscheduled"), "221");

  cluster.patch("node/b", "{spec: {taints: [{key: busy, effect: NoExecute}]}}");
  cluster.patch("node/a", "{metadata: {labels: {disk: slow}}}");
  EXPECT_THAT(homes(), ElementsAre("c"));
}

TEST_F(DaemonSets, ReplaceOnePodAtATimeEachAfterTheOldOneHasStopped) {
  cluster.apply(task().in_daemon_set());
  cluster.stops_are_held = cluster.starts_are_slow = true;
  cluster.take_timeline();
  cluster.apply(task().with("image", "v2").in_daemon_set());
  for (int turn = 0; turn < 3; ++turn) {
    EXPECT_THAT(cluster.take_timeline(), ElementsAre("stop " + cluster.names().front()));
    cluster.confirm_stop(cluster.names().front());
    EXPECT_THAT(cluster.take_timeline(), ElementsAre(StartsWith("start")));
    make_newest_ready();
  }
  EXPECT_THAT(images(), ElementsAre("v2", "v2", "v2"));
  EXPECT_EQ(status("updatedNumberScheduled") + status("numberAvailable") + status("observedGeneration"), "332");
}

TEST_F(DaemonSets, ABrokenVersionStopsAtOneNodeAndIsUndoneAtOnce) {
  cluster.apply(task().in_daemon_set());
  cluster.apply(task().with("image", "broken").in_daemon_set());
  EXPECT_THAT(images(), ElementsAre("v1", "v1", "broken"));
  cluster.apply(task().in_daemon_set());
  EXPECT_THAT(images(), ElementsAre("v1", "v1", "v1"));
  EXPECT_THAT(cluster.column("controllerrevisions", "revision"), ElementsAre("3", "2"));
}

TEST_F(DaemonSets, WithASurgeTheOldPodStaysUntilTheNewOneIsAvailable) {
  const std::string surge = "{minReadySeconds: 5, updateStrategy: {rollingUpdate: {maxSurge: 1%, maxUnavailable: 0}}}";
  cluster.apply(task().in_daemon_set(surge));
  cluster.advance(6s);
  cluster.apply(task().with("image", "v2").in_daemon_set(surge));
  EXPECT_THAT(homes(), ElementsAre("a", "b", "c", "a"));
  cluster.advance(6s);
  EXPECT_THAT(homes(), ElementsAre("b", "c", "a", "b"));
  cluster.advance(12s);
  EXPECT_THAT(images(), ElementsAre("v2", "v2", "v2"));
}

TEST_F(DaemonSets, OnDeleteLeavesThePodsToTheOperator) {
  cluster.apply(task().in_daemon_set());
  cluster.apply(task().with("image", "v2").in_daemon_set("{updateStrategy: {type: OnDelete}}"));
  cluster.remove("pod/" + cluster.names().front());
  EXPECT_THAT(images(), ElementsAre("v1", "v1", "v2"));
}

TEST_F(DaemonSets, BackOffFromANodeThatRefusesTheirPods) {
  cluster.refusing_node = "b";
  cluster.apply(task().in_daemon_set());
  cluster.advance(7s);
  EXPECT_THAT(cluster.take_timeline(), Contains(StartsWith("refuse")).Times(5));
  cluster.refusing_node = "";
  cluster.advance(8s);
  EXPECT_THAT(homes(), UnorderedElementsAre("a", "b", "c"));
  EXPECT_EQ(status("numberReady") + status("conditions"), "3");
}

}  // namespace
}  // namespace podkeeper::testing
