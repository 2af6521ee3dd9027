#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/simulator/simulated_cluster.h"

// In a namespace of their own, since pod() would otherwise hide the usual one from the files that are compiled with
// them.
namespace podkeeper::testing::controllers {
namespace {

using namespace ::testing;

PodBuilder pod(const std::string& name, const std::string& image = "v1") {
  return PodBuilder{name, {"run"}}.with("image", image);
}

std::string claims(const std::string& storage_class = "local", const std::string& more = "") {
  return "{volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: " + storage_class +
         ", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}], " + more + "}";
}

std::string replicas(int count) { return "{spec: {replicas: " + std::to_string(count) + "}}"; }

TEST(ReplicaSet, AdoptsAMatchingPodLeavesAnothersAndReplacesOneThatIsRelabelled) {
  SimulatedCluster cluster;
  cluster.apply(pod("stray").metadata("labels", "{app: web}").yaml());
  cluster.apply(
      pod("theirs")
          .metadata("labels", "{app: web}")
          .metadata("ownerReferences", "[{apiVersion: x.io/v1, kind: Other, name: o, uid: '1', controller: true}]")
          .yaml());
  cluster.apply(pod("web").in_set(
      "ReplicaSet", 2, "{selector: {matchLabels: null, matchExpressions: [{key: app, operator: In, values: [web]}]}}"));
  EXPECT_THAT(cluster.column("pods", "metadata.ownerReferences.0.name"), ElementsAre("web", "o", "web"));

  cluster.patch("pod/stray", "{metadata: {labels: {app: debug}}}");

  EXPECT_THAT(cluster.column("pods", "metadata.ownerReferences.0.name"), ElementsAre("", "o", "web", "web"));
  EXPECT_THAT(cluster.take_timeline(), Each(StartsWith("start")));
}

TEST(ReplicaSet, ReplacesFailedAndTerminatingPodsAtOnceAndTouchesNoneForANewTemplate) {
  SimulatedCluster cluster;
  cluster.stops_are_held = true;
  cluster.apply(pod("web").in_set("ReplicaSet", 3));
  const auto first = cluster.names();
  cluster.apply(pod("web", "v2").in_set("ReplicaSet", 3));
  EXPECT_EQ(cluster.names(), first);

  cluster.remove("pod/" + first[0]);
  cluster.set_status(first[1], "{phase: Failed, reason: Evicted}");

  EXPECT_THAT(cluster.column("pods", "spec.containers.0.image"), ElementsAre("v1", "v1", "v1", "v2", "v2"));
  EXPECT_EQ(cluster
                .request("PATCH", "rs/web",
                         from_yaml("{spec: {selector: {matchExpressions: [{key: app, operator: Exists}]}}}"))
                .status,
            422);
}

TEST(ReplicaSet, HasExactlyItsReplicasThoughNewsIsLateACreateIsLostOrItsReplyIs) {
  SimulatedCluster cluster;
  cluster.nodes_are_silent = true;
  cluster.apply(pod("web").in_set("ReplicaSet", 5));
  const auto made = cluster.names();
  cluster.advance(6min);
  cluster.look_at_everything();
  EXPECT_THAT(cluster.names(), AllOf(SizeIs(5), Eq(made)));

  cluster.take_back("pod/" + made.front());
  EXPECT_THAT(cluster.names(), AllOf(SizeIs(5), Not(Contains(made.front()))));
}

TEST(ReplicaSet, BacksOffFromANodeThatKeepsRefusingAndSaysWhy) {
  SimulatedCluster cluster;
  cluster.refusing_node = "a";
  cluster.apply(pod("web").spec("nodeName", "a").in_set("ReplicaSet", 1));
  EXPECT_THAT(cluster.take_timeline(), SizeIs(2));
  cluster.advance(127s);  // 1 + 2 + ... + 64
  EXPECT_THAT(cluster.take_timeline(), SizeIs(7));
  EXPECT_THAT(cluster.names(), SizeIs(3));
  EXPECT_EQ(cluster.field("rs/web", "status.conditions.0.message"), "The node a refused a pod: no room");

  cluster.refusing_node = "";
  cluster.advance(128s);

  EXPECT_EQ(cluster.field("rs/web", "status.readyReplicas"), "1");
  EXPECT_EQ(cluster.field("rs/web", "status.conditions"), "");
}

TEST(ReplicaSet, ScalesDownTheUnreadyThenTheCheapThenTheCrowdedThenTheNewest) {
  SimulatedCluster cluster;
  for (const char* name : {"a1", "a2", "a3", "b1", "b2", "c1", "c2"})
    cluster.apply(pod(name).metadata("labels", "{app: web}").spec("nodeName", std::string(1, *name)).yaml());
  cluster.apply(pod("web").in_set("ReplicaSet", 7));
  cluster.set_status("c1", "{phase: Running, conditions: [{type: Ready, status: 'False'}]}");
  cluster.patch("pod/b1", "{metadata: {annotations: {controller.kubernetes.io/pod-deletion-cost: '-1'}}}");
  cluster.take_timeline();

  for (const int count : {6, 5, 3, 2}) cluster.patch("rs/web", replicas(count));

  EXPECT_THAT(cluster.take_timeline(), ElementsAre("stop c1", "stop b1", "stop a2", "stop a3", "stop c2"));
}

TEST(ReplicaSet, ScalesDownTheOldestIfAskedTo) {
  SimulatedCluster cluster{"a"};
  for (const int count : {1, 2, 3}) {
    cluster.apply(pod("web").in_set("ReplicaSet", count));
    cluster.advance(1h);
  }
  const auto by_age = cluster.names();
  cluster.patch("rs/web", "{metadata: {annotations: {podkeeper/scale-down: oldest}}, spec: {replicas: 1}}");
  EXPECT_THAT(cluster.names(), ElementsAre(by_age.back()));
}

TEST(ReplicaSet, SaysWhyItCannotCreateAndGoesOnWhenItCan) {
  SimulatedCluster cluster;
  cluster.apply(pod("web").priority_class("high").in_set("ReplicaSet", 2));
  EXPECT_THAT(cluster.event_messages("FailedCreate"), ElementsAre(HasSubstr("no PriorityClass with name high")));
  cluster.apply(priority_class("high", 7));
  EXPECT_THAT(cluster.column("pods", "spec.priority"), ElementsAre("7", "7"));
}

TEST(StatefulSet, WaitsForEachPodToBeAvailableAndRecoversLowestFirst) {
  SimulatedCluster cluster;
  cluster.apply(pod("db").in_set("StatefulSet", 3, "{minReadySeconds: 10, serviceName: peers}"));
  cluster.advance(10s);
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("start db-0"));
  cluster.advance(23s);
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("start db-1", "start db-2"));
  EXPECT_THAT(cluster.field("pod/db-1", "metadata.labels"),
              AllOf(HasSubstr(R"(pod-name":"db-1")"), HasSubstr(R"(pod-index":"1")")));
  EXPECT_EQ(cluster.field("pod/db-1", "spec.subdomain"), "peers");

  cluster.stops_are_held = true;
  cluster.remove("pod/db-0");
  cluster.set_status("db-2", "{phase: Failed}");
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("stop db-0"));
  cluster.confirm_stop("db-0");
  cluster.advance(1min);
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("start db-0", "start db-2"));
}

TEST(StatefulSet, HoweverItIsDeletedItsPodsGoHighestFirstEachGoneBeforeTheNext) {
  for (const auto& [object, options] :
       {std::pair{"sts/db", "{}"}, std::pair{"sts/db", "{propagationPolicy: Foreground}"}}) {
    SimulatedCluster cluster;
    cluster.apply(pod("db").in_set("StatefulSet", 11, "{podManagementPolicy: Parallel}"));
    cluster.stops_are_held = true;
    cluster.take_timeline();
    cluster.remove(object, options);
    for (int ordinal = 10; ordinal >= 0; --ordinal) {
      ASSERT_THAT(cluster.take_timeline(), ElementsAre("stop db-" + std::to_string(ordinal))) << options;
      EXPECT_EQ(cluster.names("sts").size(), options == std::string{"{}"} ? 0U : 1U);
      cluster.confirm_stop("db-" + std::to_string(ordinal));
    }
    EXPECT_THAT(cluster.names("sts"), IsEmpty());
    EXPECT_THAT(cluster.names("controllerrevisions"), IsEmpty());
  }
}

TEST(StatefulSet, ItsNamespaceTakesItDownInOrderToo) {
  SimulatedCluster cluster;
  cluster.apply("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}");
  json::value set = from_yaml(pod("db").in_set("StatefulSet", 3, claims()));
  object_at(set, "metadata")["namespace"] = "shop";
  cluster.apply(to_text(set));
  cluster.take_timeline();

  cluster.remove("ns/shop");

  EXPECT_THAT(cluster.take_timeline(), ElementsAre("stop db-2", "stop db-1", "stop db-0"));
  EXPECT_THAT(cluster.names("ns"), Not(Contains("shop")));
  EXPECT_THAT(cluster.column("pv", "status.phase"), ElementsAre("Released", "Released", "Released"));
}

TEST(StatefulSet, RollsInReverseDownToAPartitionThatCountsFromItsFirstOrdinal) {
  SimulatedCluster cluster;
  const std::string spec = "{ordinals: {start: 5}, updateStrategy: {rollingUpdate: {partition: 1}}}";
  cluster.apply(pod("db").in_set("StatefulSet", 3, spec));
  cluster.take_timeline();

  cluster.apply(pod("db", "v2").in_set("StatefulSet", 3, spec));
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("stop db-7", "start db-7", "stop db-6", "start db-6"));
  cluster.remove("pod/db-5");
  EXPECT_EQ(cluster.field("pod/db-5", "spec.containers.0.image"), "v1");
  EXPECT_NE(cluster.field("sts/db", "status.currentRevision"), cluster.field("sts/db", "status.updateRevision"));
}

TEST(StatefulSet, RevertingABadTemplateRepairsIt) {
  SimulatedCluster cluster;
  cluster.apply(pod("db").in_set("StatefulSet", 3));
  cluster.take_timeline();
  cluster.apply(pod("db", "broken").in_set("StatefulSet", 3));
  cluster.advance(1h);
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("stop db-2", "start db-2"));

  cluster.apply(pod("db").in_set("StatefulSet", 3));

  EXPECT_THAT(cluster.take_timeline(), ElementsAre("stop db-2", "start db-2"));
  EXPECT_EQ(cluster.field("sts/db", "status.readyReplicas"), "3");
  EXPECT_THAT(cluster.column("controllerrevisions", "revision"), ElementsAre("3", "2"));
}

TEST(StatefulSet, MendingAFirstTemplateRepairsItButAPodThatHasServedIsLeftToRecover) {
  SimulatedCluster cluster;
  cluster.apply(pod("db", "broken").in_set("StatefulSet", 2));
  cluster.advance(1min);
  cluster.apply(pod("db").in_set("StatefulSet", 2));
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("start db-0", "stop db-0", "start db-0", "start db-1"));

  cluster.starts_are_slow = true;
  cluster.remove("pod/db-0");
  cluster.take_timeline();
  cluster.apply(pod("db", "v2").in_set("StatefulSet", 2));
  EXPECT_THAT(cluster.take_timeline(), IsEmpty());
}

TEST(StatefulSet, ATemplateThatFailsOnlyAfterItsRolloutCanBeUndoneOrMended) {
  const std::string unready =
      "{phase: Running, conditions: [{type: Ready, status: 'False'}], containerStatuses: [{name: main, state: ";
  for (const auto& [state, remedy] :
       {std::pair{"{running: {}}}]}", "v1"}, std::pair{"{waiting: {reason: CrashLoopBackOff}}}]}", "v3"}}) {
    SimulatedCluster cluster;
    for (const char* image : {"v1", "v2"}) cluster.apply(pod("db", image).in_set("StatefulSet", 3));
    for (const std::string& name : cluster.names()) cluster.set_status(name, unready + state);
    cluster.apply(pod("db", remedy).in_set("StatefulSet", 3));
    EXPECT_THAT(cluster.column("pods", "spec.containers.0.image"), ElementsAre(remedy, remedy, remedy));
  }
}

TEST(StatefulSet, ScalesToNothingEvenIfNoPodIsReady) {
  SimulatedCluster cluster;
  cluster.apply(pod("db").in_set("StatefulSet", 3));
  for (const std::string& name : cluster.names())
    cluster.set_status(name, "{phase: Running, conditions: [{type: Ready, status: 'False'}]}");
  cluster.take_timeline();
  cluster.patch("sts/db", replicas(0));
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("stop db-2", "stop db-1", "stop db-0"));
}

TEST(StatefulSet, UnderOnDeleteTheCurrentRevisionAdvancesOnceEveryPodIsReplaced) {
  SimulatedCluster cluster;
  cluster.apply(pod("db").in_set("StatefulSet", 2));
  cluster.apply(pod("db", "v2").in_set("StatefulSet", 2, "{updateStrategy: {type: OnDelete}}"));
  EXPECT_THAT(cluster.column("pods", "spec.containers.0.image"), Each("v1"));
  for (const char* name : {"pod/db-0", "pod/db-1"}) {
    EXPECT_NE(cluster.field("sts/db", "status.currentRevision"), cluster.field("sts/db", "status.updateRevision"));
    cluster.remove(name);
  }
  EXPECT_EQ(cluster.field("sts/db", "status.currentRevision"), cluster.field("sts/db", "status.updateRevision"));
}

TEST(StatefulSet, ANameTooLongForItsLabelsIsRefusedAndTheLongestWorks) {
  SimulatedCluster cluster;
  EXPECT_THAT(cluster.request("POST", "sts", from_yaml(pod(std::string(53, 'x')).in_set("StatefulSet", 1))).body,
              HasSubstr("at most 52 characters"));
  cluster.apply(pod(std::string(52, 'x')).in_set("StatefulSet", 1));
  EXPECT_THAT(cluster.take_timeline(), SizeIs(1));
}

TEST(StatefulSet, OrphanedPodsAreAdoptedByItsSuccessorWithoutARestart) {
  SimulatedCluster cluster;
  cluster.apply(pod("db").in_set("StatefulSet", 2));
  cluster.take_timeline();
  cluster.remove("sts/db", "{propagationPolicy: Orphan}");
  EXPECT_THAT(cluster.column("pods", "metadata.ownerReferences"), ElementsAre("", ""));
  cluster.apply(pod("db").in_set("StatefulSet", 2, "{podManagementPolicy: Parallel}"));
  EXPECT_THAT(cluster.take_timeline(), IsEmpty());
  EXPECT_EQ(cluster.field("sts/db", "status.updatedReplicas"), "2");
}

TEST(Storage, ClaimsOutliveEverythingUnlessThePolicySaysOtherwise) {
  for (const auto& [policy, after_scaling, after_deleting] :
       {std::tuple{"{}", 3U, 3U}, std::tuple{"{whenScaled: Delete}", 1U, 1U},
        std::tuple{"{whenDeleted: Delete}", 3U, 0U}}) {
    SimulatedCluster cluster;
    cluster.apply(pod("db").in_set("StatefulSet", 3,
                                   claims("local", std::string{"persistentVolumeClaimRetentionPolicy: "} + policy)));
    const auto volumes = cluster.column("pvc", "spec.volumeName");
    cluster.remove("pod/db-2");
    cluster.patch("sts/db", "{spec: {template: {metadata: {labels: {v: '2'}}}}}");
    EXPECT_EQ(cluster.column("pvc", "spec.volumeName"), volumes) << policy;
    cluster.patch("sts/db", replicas(1));
    EXPECT_EQ(cluster.names("pvc").size(), after_scaling) << policy;
    cluster.remove("sts/db");
    EXPECT_EQ(cluster.names("pvc").size(), after_deleting) << policy;
    EXPECT_EQ(cluster.names("pv"), volumes) << policy;
  }
}

TEST(Storage, ScalingUpAgainBeforeThePodHasGoneSavesItsClaim) {
  SimulatedCluster cluster;
  cluster.apply(pod("db").in_set("StatefulSet", 2,
                                 claims("local", "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}")));
  const auto before = cluster.column("pvc", "metadata.uid");
  cluster.stops_are_held = true;
  cluster.patch("sts/db", replicas(1));
  cluster.patch("sts/db", replicas(2));
  cluster.confirm_stop("db-1");
  EXPECT_EQ(cluster.column("pvc", "metadata.uid"), before);
}

TEST(Storage, AReleasedVolumeGoesToANewClaimOnlyWhenTheOperatorSaysSo) {
  SimulatedCluster cluster;
  const std::string set = pod("db").in_set(
      "StatefulSet", 1, claims("local", "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}"));
  cluster.apply(set);
  const std::string first = cluster.names("pv").front();
  cluster.remove("sts/db");
  cluster.apply(set);
  EXPECT_THAT(cluster.column("pv", "status.phase"), ElementsAre("Released", "Bound"));
  cluster.remove("sts/db");
  cluster.patch("pv/" + first, "{spec: {claimRef: {uid: null}}}");
  cluster.apply(set);
  EXPECT_EQ(cluster.field("pvc/data-db-0", "spec.volumeName"), first);
}

TEST(Storage, AHandMadeVolumeBindsByBestFitAndIsHeldWhileInUse) {
  SimulatedCluster cluster;
  cluster.apply(pod("db").in_set("StatefulSet", 1, claims("disks")));
  EXPECT_THAT(cluster.event_messages("FailedBinding"), ElementsAre(HasSubstr("the class \"disks\" makes none")));
  std::string volumes;
  for (const char* size : {"1m", "5e9", "2e9"}) {
    volumes += fmt::format(
        "---\n{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: v{0}}}, spec: {{storageClassName: disks, "
        "capacity: {{storage: '{0}'}}, accessModes: [ReadWriteOnce], local: {{path: /disk}}, nodeAffinity: {{required: "
        "{{nodeSelectorTerms: [{{matchExpressions: [{{key: kubernetes.io/hostname, operator: In, values: "
        "[c]}}]}}]}}}}}}}}\n",
        size);
  }
  cluster.apply(volumes);
  EXPECT_EQ(cluster.field("pvc/data-db-0", "spec.volumeName"), "v2e9");
  EXPECT_EQ(cluster.field("pod/db-0", "spec.nodeName"), "c");

  cluster.remove("pvc/data-db-0");
  cluster.remove("pv/v2e9");
  EXPECT_EQ(cluster.field("pv/v2e9", "status.phase"), "Bound");
  cluster.remove("sts/db");
  EXPECT_THAT(cluster.names("pv"), ElementsAre("v1m", "v5e9"));
}

TEST(Storage, ASharedClaimMovesOnlyOnceItsLastUserHasStopped) {
  SimulatedCluster cluster;
  cluster.apply(
      "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: shared, "
      "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}");
  cluster.apply(
      pod("web").spec("volumes", "[{name: v, persistentVolumeClaim: {claimName: data}}]").in_set("ReplicaSet", 1));
  const std::string old = cluster.names().front();
  cluster.stops_are_held = true;
  cluster.patch("node/a", "{spec: {unschedulable: true}}");
  cluster.remove("pod/" + old);
  EXPECT_THAT(cluster.column("pods", "spec.nodeName"), ElementsAre("a", ""));
  cluster.confirm_stop(old);
  EXPECT_THAT(cluster.column("pods", "spec.nodeName"), ElementsAre("b"));
}

TEST(Storage, APodThatNamesItsNodeStillWaitsForItsClaimWhoseProtectionNoWriteRemoves) {
  SimulatedCluster cluster;
  const std::string claim =
      "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: shared, "
      "accessModes: [ReadWriteOncePod], resources: {requests: {storage: 1}}}}";
  cluster.apply(claim);
  for (const char* node : {"a", "b"})
    cluster.apply(pod(node)
                      .spec("nodeName", node)
                      .spec("volumes", "[{name: v, persistentVolumeClaim: {claimName: data}}]")
                      .yaml());
  EXPECT_THAT(cluster.event_messages("FailedScheduling"),
              ElementsAre("b: cannot have the claim data while the pod a has it."));
  cluster.remove("pod/a");
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("start a", "stop a", "start b"));

  EXPECT_EQ(cluster.request("PUT", "pvc/data", from_yaml(claim)).status, 200);
  cluster.remove("pvc/data");
  EXPECT_THAT(cluster.names("pvc"), ElementsAre("data"));
}

TEST(Deployment, AHashLabelCopiedIntoItsTemplateMakesOneReplicaSet) {
  SimulatedCluster cluster;
  cluster.apply(pod("web").metadata("labels", "{pod-template-hash: abc}").in_set("Deployment", 1));
  EXPECT_THAT(cluster.names("rs"), SizeIs(1));
}

TEST(Deployment, ABadTemplateStallsWithinItsLimitsScalesInProportionAndTimesOut) {
  SimulatedCluster cluster;
  cluster.apply(pod("web").in_set("Deployment", 10));
  cluster.apply(pod("web", "broken").in_set("Deployment", 10));
  EXPECT_THAT(cluster.column("rs", "spec.replicas"), ElementsAre("8", "5"));
  cluster.patch("deploy/web", replicas(15));
  EXPECT_THAT(cluster.column("rs", "spec.replicas"), ElementsAre("12", "7"));
  cluster.advance(599s);
  EXPECT_EQ(cluster.field("deploy/web", "status.conditions.1.reason"), "ReplicaSetUpdated");
  cluster.advance(3s);
  EXPECT_EQ(cluster.field("deploy/web", "status.conditions.1.reason"), "ProgressDeadlineExceeded");

  cluster.apply(pod("web").in_set("Deployment", 15));

  EXPECT_THAT(cluster.column("rs", "spec.replicas"), ElementsAre("15", "0"));
  EXPECT_THAT(cluster.field("deploy/web", "metadata.annotations"), HasSubstr(R"(revision":"3")"));
}

TEST(Deployment, NoRolloutEverBreaksItsLimits) {
  for (const int count : {1, 2, 7}) {
    for (const auto& [surge, missing] : {std::pair{0, 1}, std::pair{1, 0}, std::pair{3, 2}}) {
      SimulatedCluster cluster;
      const std::string spec = fmt::format(
          "{{minReadySeconds: 5, revisionHistoryLimit: 1, strategy: {{rollingUpdate: {{maxSurge: {}, maxUnavailable: "
          "{}}}}}}}",
          surge, missing);
      cluster.apply(pod("web").in_set("Deployment", count, spec));
      cluster.advance(1min);
      cluster.after_each_change = [&, most = count + surge, fewest = count - missing] {
        const auto pods = cluster.registry().cluster().list<coordinator::Pod>();
        EXPECT_LE(std::ranges::count_if(pods, &coordinator::Pod::is_active), most) << spec;
        EXPECT_GE(std::ranges::count_if(pods, [](const auto* each) { return each->is_active() && each->is_ready(); }),
                  fewest)
            << spec;
      };
      for (const char* image : {"v2", "broken", "v3", "v4"}) {
        cluster.apply(pod("web", image).in_set("Deployment", count, spec));
        cluster.advance(7s);
      }
      cluster.advance(5min);
      EXPECT_THAT(cluster.column("pods", "spec.containers.0.image"), AllOf(SizeIs(count), Each("v4"))) << spec;
      EXPECT_THAT(cluster.names("rs"), SizeIs(2));
    }
  }
}

TEST(Deployment, RecreateStartsNothingUntilTheOldPodsAreGoneAndAPauseHoldsATemplateBack) {
  SimulatedCluster cluster;
  cluster.apply(pod("web").in_set("Deployment", 1));
  const std::string old = cluster.names().front();
  cluster.stops_are_held = true;
  cluster.take_timeline();
  cluster.apply(pod("web", "v2").in_set("Deployment", 1, "{paused: true, strategy: {type: Recreate}}"));
  EXPECT_THAT(cluster.take_timeline(), IsEmpty());
  cluster.patch("deploy/web", "{spec: {paused: null}}");
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("stop " + old));
  cluster.apply(pod("web").in_set("Deployment", 1, "{strategy: {type: Recreate}}"));
  EXPECT_THAT(cluster.take_timeline(), IsEmpty());
  cluster.confirm_stop(old);
  EXPECT_THAT(cluster.take_timeline(), ElementsAre(StartsWith("start")));
}

TEST(Garbage, AFinalizerHoldsAnObjectADependentNeedsAllItsOwnersGoneAndEventsExpire) {
  SimulatedCluster cluster;
  cluster.apply(config_map("one", "{}") + "---\n" + config_map("two", "{}") + "---\n" + config_map("part", "{}"));
  const auto uids = cluster.column("cm", "metadata.uid");
  cluster.patch("cm/part",
                fmt::format("{{metadata: {{ownerReferences: [{{apiVersion: v1, kind: ConfigMap, name: one, uid: {}}}, "
                            "{{apiVersion: v1, kind: ConfigMap, name: two, uid: {}}}]}}}}",
                            uids[0], uids[1]));
  cluster.patch("cm/two", "{metadata: {finalizers: [example.com/hold]}}");
  cluster.remove("cm/one");
  cluster.remove("cm/two");
  EXPECT_THAT(cluster.names("cm"), ElementsAre("two", "part"));
  cluster.patch("cm/two", "{metadata: {finalizers: null}}");
  EXPECT_THAT(cluster.names("cm"), IsEmpty());

  EXPECT_THAT(cluster.names("events"), Not(IsEmpty()));
  cluster.advance(1h);
  EXPECT_THAT(cluster.names("events"), IsEmpty());
}

}  // namespace
}  // namespace podkeeper::testing::controllers
