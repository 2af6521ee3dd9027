// What has written to a hostPath never starts on another node's folder of that name.
#include <gmock/gmock.h>

#include "coordinator/kinds/all.h"
#include "tests/simulator/simulated_cluster.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

class HostPaths : public Test {
 protected:
  static PodBuilder mounting(const std::string& source, const std::string& mount_options = "") {
    return PodBuilder{"db", {"run"}}
        .with("volumeMounts", "[{name: data, mountPath: /data, " + mount_options + "}]")
        .spec("volumes", "[{name: data, " + source + "}]");
  }
  static PodBuilder on_own_path(const std::string& mount_options = "") {
    return mounting("hostPath: {path: /srv/db}", mount_options);
  }
  static PodBuilder on_claim() { return mounting("persistentVolumeClaim: {claimName: data}"); }
  static std::string volume(const std::string& annotations = "{}") {
    return "{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk, annotations: " + annotations +
           "}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /srv/db}}}";
  }
  void make_claim(const std::string& annotations = "{}") {
    cluster.apply(volume(annotations));
    cluster.apply(
        "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: '', "
        "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}");
  }
  void cordon(const std::string& node, bool is_on = true) {
    cluster.patch("node/" + node, std::string{"{spec: {unschedulable: "} + (is_on ? "true}}" : "false}}"));
  }
  // Where the only pod's successor goes when its node, which is a, is drained.
  std::string node_after_drain() {
    EXPECT_EQ(node(), "a");
    cordon("a");
    cluster.remove("pod/" + cluster.names().at(0));
    return node();
  }
  std::string node() const { return cluster.column("pods", "spec.nodeName").at(0); }
  // As a release that knew nothing of host paths left it.
  void forget_where_it_is() {
    coordinator::Registry& registry = cluster.registry();
    registry.restore(key_of("cm/podkeeper-node-of-db-0"), nullptr, registry.revision());
    for (const char* object : {"pod/db-0", "pv/disk"}) {
      const coordinator::StoredObject* item = registry.cluster().find(key_of(object));
      if (item == nullptr) continue;
      json::value document = item->document;
      for (const char* name : {"podkeeper/pinned-by", "podkeeper/node"})
        object_at(object_at(document, "metadata"), "annotations").erase(name);
      registry.restore(key_of(object), coordinator::make_object(document, item->stored_at), registry.revision());
    }
    cluster.take_timeline();
    cluster.look_at_everything();
  }

  SimulatedCluster cluster;
};

TEST_F(HostPaths, OneInThePodPinsItThroughADrainAndTheLossOfItsSetUntilTheRecordGoes) {
  cluster.apply(on_own_path().in_set("StatefulSet", 1));
  EXPECT_EQ(node_after_drain(), "");
  EXPECT_THAT(cluster.event_messages("AwaitingNode"),
              ElementsAre(AllOf(StartsWith("db-0 waits for the node a, which holds its hostPath volume data"),
                                HasSubstr("delete the ConfigMap podkeeper-node-of-db-0"))));
  cluster.remove("sts/db");
  cluster.apply(on_own_path().in_set("StatefulSet", 1));
  EXPECT_EQ(node(), "");

  cluster.remove("cm/podkeeper-node-of-db-0");

  EXPECT_EQ(node(), "b");
  EXPECT_EQ(cluster.field("cm/podkeeper-node-of-db-0", "data.node"), "b");
}

TEST_F(HostPaths, TheRecordOfAPodThatRunsIsMadeAgain) {
  cluster.apply(on_own_path().in_set("StatefulSet", 1));
  cluster.remove("cm/podkeeper-node-of-db-0");
  EXPECT_EQ(node_after_drain(), "");
}

TEST_F(HostPaths, AReadOnlyOnePinsNothing) {
  cluster.apply(on_own_path("readOnly: true").in_set("StatefulSet", 1));
  EXPECT_EQ(node_after_drain(), "b");
}

TEST_F(HostPaths, ASetCanSayThatItsPathsAreShared) {
  make_claim();
  cluster.apply(on_claim().in_set("StatefulSet", 1));
  EXPECT_EQ(node_after_drain(), "");
  cluster.patch("sts/db", "{metadata: {annotations: {podkeeper/shared-host-paths: 'true'}}}");
  EXPECT_EQ(node(), "b");
}

TEST_F(HostPaths, AVolumeCanSayThatItsPathIsShared) {
  make_claim("{podkeeper/shared-host-paths: 'true'}");
  cluster.apply(on_claim().in_set("StatefulSet", 1));
  EXPECT_EQ(node_after_drain(), "b");
}

TEST_F(HostPaths, AClaimStaysOnTheNodeOfItsFirstUseWhoeverUsesItAndThoughItsVolumeIsReplaced) {
  make_claim();
  cluster.apply(on_claim().in_set("Deployment", 1));
  json::value replacement = cluster.registry().cluster().find(key_of("pv/disk"))->document;
  object_at(replacement, "metadata").erase("annotations");
  ASSERT_EQ(cluster.request("PUT", "pv/disk", replacement).status, 200);

  EXPECT_EQ(node_after_drain(), "");
  cordon("a", false);
  EXPECT_EQ(node(), "a");
}

TEST_F(HostPaths, AnUpgradePinsAPodWhereItRuns) {
  cluster.apply(on_own_path().in_set("StatefulSet", 1));
  forget_where_it_is();
  EXPECT_THAT(cluster.take_timeline(), IsEmpty());
  EXPECT_THAT(cluster.field("pod/db-0", "metadata.annotations"), HasSubstr("hostPath/data"));
  EXPECT_EQ(node_after_drain(), "");
}

TEST_F(HostPaths, AnUpgradeLeavesARunningPodItsLeaseAndHoldsItsSuccessor) {
  make_claim();
  cluster.apply(on_claim().in_set("StatefulSet", 1));
  json::value pod = cluster.registry().cluster().find(key_of("pod/db-0"))->document;
  object_at(object_at(pod, "metadata"), "annotations")["podkeeper/failover-after"] = "60s";
  cluster.writer().put(pod);
  forget_where_it_is();
  EXPECT_THAT(cluster.field("pod/db-0", "metadata.annotations"), Not(HasSubstr("pinned-by")));
  EXPECT_EQ(node_after_drain(), "");
}

}  // namespace
}  // namespace podkeeper::testing
