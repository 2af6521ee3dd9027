// Sets that grow to many times their size.
#include <gmock/gmock.h>

#include "tests/simulator/simulated_cluster.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

TEST(LargeSets, AParallelOneThatFitsNowhereIsMadeWholeAndFollowsAScale) {
  SimulatedCluster cluster;
  cluster.apply(PodBuilder{"db", {"run"}}
                    .spec("nodeSelector", "{disk: none}")
                    .in_set("StatefulSet", 2000, "{podManagementPolicy: Parallel}"));
  EXPECT_EQ(cluster.field("sts/db", "status.replicas"), "2000");

  cluster.patch("sts/db", "{spec: {replicas: 3}}");

  EXPECT_THAT(cluster.names(), ElementsAre("db-0", "db-1", "db-2"));
}

TEST(LargeSets, OnlyPodsThatMayBeRunningWaitTheirTurnToGo) {
  SimulatedCluster cluster{"a"};
  cluster.apply(PodBuilder{"db", {"run"}}
                    .with("resources", "{requests: {cpu: 2}}")
                    .in_set("StatefulSet", 600, "{podManagementPolicy: Parallel}"));
  cluster.take_timeline();
  cluster.stops_are_held = true;

  cluster.remove("sts/db");

  EXPECT_THAT(cluster.names(), ElementsAre("db-0", "db-1"));
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("stop db-1"));
  cluster.confirm_stop("db-1");
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("stop db-0"));
}

TEST(LargeSets, ARolloutThatIsStuckScalesInProportionAsInKubernetes) {
  SimulatedCluster cluster;
  for (const char* image : {"v1", "broken"})
    cluster.apply(PodBuilder{"web", {"run"}}
                      .with("image", image)
                      .in_set("Deployment", 10, "{strategy: {rollingUpdate: {maxSurge: 3, maxUnavailable: 2}}}"));
  ASSERT_THAT(cluster.column("rs", "spec.replicas"), ElementsAre("8", "5"));
  cluster.patch("deploy/web", "{spec: {replicas: 30}}");
  EXPECT_THAT(cluster.column("rs", "spec.replicas"), ElementsAre("20", "13"));
  cluster.patch("deploy/web", "{spec: {replicas: 10}}");
  EXPECT_THAT(cluster.column("rs", "spec.replicas"), ElementsAre("8", "5"));
}

}  // namespace
}  // namespace podkeeper::testing
