// What the coordinator makes of a node's report.
#include <gmock/gmock.h>

#include "tests/simulator/simulated_cluster.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

TEST(Reports, AStatusThatIsRefusedLeavesAnEvent) {
  SimulatedCluster cluster;
  cluster.apply(PodBuilder{"job", {"run"}}.yaml());
  cluster.set_status("job", "{phase: Succeeded}");
  cluster.set_status("job", "{phase: Running}");
  EXPECT_THAT(cluster.event_messages("StatusRefused"), ElementsAre(HasSubstr("is final")));
}

TEST(Reports, ADirectorysPodThatCannotBeListedLeavesAnEvent) {
  SimulatedCluster cluster;
  const PodBuilder namesake{"web-a", {"run"}};
  cluster.apply(namesake.yaml());
  ASSERT_TRUE(take_report(cluster.writer(), "a",
                          {.own_pods = {"1"}, .pods = {{.uid = "1", .manifest = from_yaml(namesake.yaml())}}}));
  EXPECT_THAT(cluster.event_messages("PodNotListed"), ElementsAre(HasSubstr("another pod has that name")));
}

TEST(Reports, AHandMadeVolumeIsMarkedOnceAContainerHasHadIt) {
  SimulatedCluster cluster;
  cluster.apply(
      "{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {storageClassName: own, "
      "capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /srv/db}}}");
  cluster.apply(PodBuilder{"db", {"run"}}
                    .with("volumeMounts", "[{name: data, mountPath: /data}]")
                    .in_set("StatefulSet", 1, with_claim("own")));
  EXPECT_THAT(cluster.field("pv/disk", "metadata.annotations"), Not(HasSubstr("folder-made")));
  cluster.set_status("db-0", "{phase: Running, containerStatuses: [{name: " +
                                 cluster.field("pod/db-0", "spec.containers.0.name") + ", state: {running: {}}}]}");
  EXPECT_THAT(cluster.field("pv/disk", "metadata.annotations"), HasSubstr("folder-made"));
}

}  // namespace
}  // namespace podkeeper::testing
