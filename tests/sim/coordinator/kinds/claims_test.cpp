// Ephemeral volumes, and claims that grow.
#include "tests/sim/coordinator/rights/team.h"

namespace podkeeper::testing::claims {
namespace {

using namespace ::testing;

std::string claim_spec(const std::string& more = "") {
  return "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, " + more + "}";
}
std::string claim(const std::string& name, const std::string& more = "") {
  return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name + "}, " + claim_spec(more) + "}";
}
std::string storage_class(const std::string& name, const std::string& more) {
  return "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: " + name +
         "}, provisioner: podkeeper/local, " + more + "}";
}
PodBuilder pod_with(const std::string& name, const std::string& source) {
  return PodBuilder{name, {"run"}}
      .with("image", "app")
      .with("volumeMounts", "[{name: tmp, mountPath: /v}]")
      .spec("volumes", "[{name: tmp, " + source + "}]");
}
PodBuilder ephemeral(const std::string& name, const std::string& more = "") {
  return pod_with(name,
                  "ephemeral: {volumeClaimTemplate: {metadata: {labels: {use: scratch}}, " + claim_spec(more) + "}}");
}
PodBuilder user_of(const std::string& claim) {
  return pod_with("user", "persistentVolumeClaim: {claimName: " + claim + "}");
}

using Ephemeral = TeamTest;

TEST_F(Ephemeral, ItsClaimAndVolumeComeAndGoWithThePodWhichTheyDoNotPin) {
  cluster.apply(ephemeral("db").in_set("StatefulSet", 1));
  const std::string first = cluster.field("pvc/db-0-tmp", "spec.volumeName");
  EXPECT_EQ(cluster.field("pvc/db-0-tmp", "metadata.ownerReferences.0.uid"), cluster.field("pod/db-0", "metadata.uid"));
  EXPECT_EQ(cluster.field("pvc/db-0-tmp", "metadata.labels.use"), "scratch");
  EXPECT_THAT(cluster.field("pod/db-0", "metadata.annotations"), Not(HasSubstr("pinned")));

  cluster.patch("node/a", "{spec: {unschedulable: true}}");
  cluster.remove("pod/db-0", "{propagationPolicy: Foreground}");
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("start db-0", "stop db-0", "start db-0"));
  EXPECT_EQ(cluster.field("pod/db-0", "spec.nodeName"), "b");
  EXPECT_THAT(cluster.names("pv"), ElementsAre(Ne(first)));

  cluster.remove("sts/db");
  EXPECT_THAT(cluster.names("pvc"), IsEmpty());
  EXPECT_THAT(cluster.names("pv"), IsEmpty());
}

TEST_F(Ephemeral, AClassThatRetainsKeepsTheVolume) {
  cluster.apply(storage_class("kept", "reclaimPolicy: Retain"));
  for (const std::string name : {"kept", "shared"}) {
    cluster.apply(ephemeral(name, "storageClassName: " + name).yaml());
    cluster.remove("pod/" + name);
  }
  EXPECT_THAT(cluster.names("pvc"), IsEmpty());
  EXPECT_THAT(cluster.column("pv", "status.phase"), ElementsAre("Released", "Released"));
}

TEST_F(Ephemeral, APodNeverTakesAClaimThatWasNotMadeForIt) {
  cluster.apply(claim("job-tmp"));
  cluster.apply(ephemeral("job").spec("nodeName", "a").yaml());
  EXPECT_THAT(cluster.event_messages("FailedScheduling"), ElementsAre(HasSubstr("was not made for this pod")));
  EXPECT_THAT(cluster.take_timeline(), IsEmpty());
  cluster.remove("pvc/job-tmp");
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("start job"));
}

TEST_F(Ephemeral, NobodyIsLedToCountOnFilesThatGoWithThePod) {
  cluster.apply(ephemeral("job").yaml());
  cluster.apply(user_of("job-tmp").yaml());
  EXPECT_THAT(cluster.event_messages("FailedScheduling"), Contains(HasSubstr("are deleted with another pod")));
  EXPECT_THAT(patch(editor, "pvc/job-tmp", "{metadata: {ownerReferences: null}}"), HasSubstr("must keep the pod"));
}

TEST_F(Ephemeral, ItGivesAConfinedUserNoFolderOfTheHostAndNoFileOfAPrivilegedPod) {
  cluster.apply(
      "{apiVersion: v1, kind: PersistentVolume, metadata: {name: root}, spec: {hostPath: {path: /}, "
      "accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}}}");
  EXPECT_EQ(create(editor, ephemeral("named", "volumeName: root").yaml()), kAllowed);
  EXPECT_EQ(create(editor, ephemeral("any", "storageClassName: ''").yaml()), kAllowed);
  EXPECT_EQ(create(editor, user_of("admin-tmp").yaml()), kAllowed);
  EXPECT_EQ(create(editor, ephemeral("plain").yaml()), kAllowed);
  cluster.apply(ephemeral("admin", "storageClassName: shared").spec("hostPID", "true").yaml());
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("start plain", "start admin"));
  EXPECT_EQ(cluster.field("pv/root", "status.phase"), "Available");
}

TEST_F(Ephemeral, AConfinedUserCannotPassAClaimOffAsThatOfAPrivilegedPod) {
  EXPECT_EQ(create(editor, claim("admin-tmp")), kAllowed);
  cluster.apply(ephemeral("admin").spec("hostPID", "true").yaml());
  const std::string owner = "{apiVersion: v1, kind: Pod, name: admin, controller: true, uid: '" +
                            cluster.field("pod/admin", "metadata.uid") + "'}";
  EXPECT_THAT(patch(editor, "pvc/admin-tmp", "{metadata: {ownerReferences: [" + owner + "]}}"),
              HasSubstr("a user that is privileged"));
  EXPECT_THAT(cluster.take_timeline(), IsEmpty());
}

using Growth = TeamTest;

std::string size(const std::string& amount) { return "{spec: {resources: {requests: {storage: " + amount + "}}}}"; }

TEST_F(Growth, ABoundClaimGrowsWithItsVolumeUnderItsPodAndNeverShrinks) {
  cluster.apply(claim("data"));
  EXPECT_THAT(patch(editor, "pvc/data", size("2Gi")), HasSubstr("until the claim is bound"));
  cluster.apply(user_of("data").yaml());
  EXPECT_EQ(patch(editor, "pvc/data", size("2Gi")), kAllowed);
  EXPECT_EQ(cluster.field("pvc/data", "status.capacity.storage"), "2Gi");
  EXPECT_THAT(cluster.column("pv", "spec.capacity.storage"), ElementsAre("2Gi"));
  EXPECT_THAT(patch(editor, "pvc/data", size("2000Mi")), HasSubstr("cannot shrink from 2Gi"));
  EXPECT_THAT(patch(editor, "pvc/data", "{spec: {resources: {limits: {storage: 9Gi}}}}"), HasSubstr("is immutable"));
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("start user"));
}

TEST_F(Growth, ItsClassMustAllowIt) {
  cluster.apply(storage_class("own", ""));
  cluster.apply(claim("data", "storageClassName: own"));
  cluster.apply(user_of("data").yaml());
  EXPECT_THAT(patch(editor, "pvc/data", size("2Gi")), HasSubstr("\"own\" lacks allowVolumeExpansion"));
  cluster.patch("sc/own", "{allowVolumeExpansion: true}");
  EXPECT_EQ(patch(editor, "pvc/data", size("2Gi")), kAllowed);
}

}  // namespace
}  // namespace podkeeper::testing::claims
