#include "tests/sim/coordinator/kinds/tasks.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

class Budgets : public TaskTest {
 protected:
  // Expected, desired, healthy and allowed.
  std::string counts() const {
    std::string digits;
    for (const std::string field : {"expectedPods", "desiredHealthy", "currentHealthy", "disruptionsAllowed"})
      digits += cluster.field("pdb/work", "status." + field);
    return digits;
  }
};

TEST_F(Budgets, RoundSharesUpAndCountByTheWorkloadsReplicas) {
  cluster.apply(task().in_set("Deployment", 3));
  for (const auto& [limit, expected] : {std::pair{"minAvailable: 1", "3132"},
                                        {"minAvailable: 50%", "3231"},
                                        {"maxUnavailable: 10%", "3231"},
                                        {"maxUnavailable: 0", "3330"},
                                        {"", "0030"}}) {
    cluster.apply(disruption_budget("work", limit));
    EXPECT_EQ(counts(), expected) << limit;
  }
  cluster.apply(disruption_budget("work", "maxUnavailable: 1") + "---\n" +
                task().with("image", "broken").in_set("Deployment", 3));
  EXPECT_EQ(counts(), "3231");
}

TEST_F(Budgets, AnEvictionWaitsUntilTheLastOnesReplacementIsReady) {
  cluster.apply(task().in_set("ReplicaSet", 3) + "---\n" + disruption_budget("work", "minAvailable: 2"));
  cluster.stops_are_held = cluster.starts_are_slow = true;
  const auto pods = running();
  EXPECT_EQ(evict(pods[0], "{dryRun: [All]}"), 201);
  EXPECT_EQ(cluster.field("pod/" + pods[0], "status.conditions.2"), "");
  EXPECT_EQ(evict(pods[1]), 201);
  EXPECT_EQ(evict(pods[1]), 201);
  EXPECT_EQ(evict(pods[0]), 429);
  EXPECT_EQ(cluster.field("pdb/work", "status.conditions.0.reason"), "InsufficientPods");

  cluster.set_status(running().back(), "{phase: Running, conditions: [{type: Ready, status: 'True'}]}");
  EXPECT_EQ(evict(pods[0]), 201);
}

TEST_F(Budgets, AnUnreadyPodGoesIfTheBudgetIsMetOrSaysSo) {
  cluster.apply(task().in_set("ReplicaSet", 2) + "---\n" + disruption_budget("work", "minAvailable: 1"));
  cluster.starts_are_slow = true;
  cluster.remove("pod/" + running().front());
  EXPECT_EQ(evict(running().back()), 201);
  cluster.remove("pod/" + running().front());
  EXPECT_EQ(evict(running().back()), 429);
  cluster.patch("pdb/work", "{spec: {unhealthyPodEvictionPolicy: AlwaysAllow}}");
  EXPECT_EQ(evict(running().back()), 201);
}

TEST_F(Budgets, ABarePodCannotBeCountedAndTwoBudgetsAllowNothing) {
  cluster.apply(task().metadata("labels", "{app: work}").yaml() + "---\n" +
                disruption_budget("work", "maxUnavailable: 1"));
  EXPECT_EQ(evict("work"), 429);
  EXPECT_THAT(cluster.event_messages("UnmanagedPods"), SizeIs(1));
  cluster.apply("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: all}, spec: {selector: {}}}");
  EXPECT_EQ(evict("work"), 500);
}

TEST_F(Budgets, PreemptionSparesThemIfItCanAndBreaksThemIfItMust) {
  const auto large = [](const std::string& name, const std::string& rank) {
    return task(name).with("resources", "{requests: {cpu: 2}}").priority_class(rank);
  };
  cluster.apply(priority_class("low", 1) + "---\n" + priority_class("middle", 2) + "---\n" + priority_class("high", 3));
  cluster.apply(large("work", "low").in_set("ReplicaSet", 5) + "---\n" + large("other", "middle").yaml());
  cluster.apply(disruption_budget("work", "maxUnavailable: 0"));
  cluster.take_timeline();

  cluster.apply(large("first", "high").yaml());
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("stop other", "start first"));
  cluster.apply(large("second", "high").yaml());
  EXPECT_THAT(cluster.take_timeline(), ElementsAre(StartsWith("stop work"), "start second"));
}

}  // namespace
}  // namespace podkeeper::testing
