// Every order here is what the pods' own processes recorded.
#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

class Workloads : public KubectlTest {
 protected:
  // Since the last call, once there are `count` of them.
  std::vector<std::string> next_events(std::size_t count) {
    await(counted(count, "event"), [&] { return cluster->journal().entries().size() >= seen_ + count; });
    const auto events = cluster->journal().events();
    return {events.begin() + std::exchange(seen_, events.size()), events.end()};
  }

  // It records "POD-ready start" just before it turns ready, and is slow to stop.
  PodBuilder slow_pod(const std::string& name) {
    const std::string hook = "sleep 0.2; " + join(node().puppet("$POD-ready", {"quit=0"}), " ");
    return cluster->pod(name, {"linger=200"})
        .with("lifecycle", "{postStart: {" + exec_handler({"sh", "-c", hook}) + "}}");
  }

  static std::vector<std::string> sequence(const std::string& steps) {
    std::vector<std::string> events;
    for (const std::string_view step : words(steps)) {
      const std::string pod{step.substr(1)};
      if (step.front() == '+') events.insert(events.end(), {pod + " start", pod + "-ready start", pod + "-ready exit"});
      if (step.front() == '-') events.insert(events.end(), {pod + " SIGTERM", pod + " exit"});
    }
    return events;
  }
  void expect_next(const std::string& steps) { EXPECT_EQ(next_events(sequence(steps).size()), sequence(steps)); }

  std::string with_claim(const std::string& name, const std::string& storage_class) {
    return cluster->pod(name)
        .with("volumeMounts", "[{name: data, mountPath: /run/data}]")
        .in_set("StatefulSet", 1,
                "{volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: " + storage_class +
                    ", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]}");
  }

 private:
  std::size_t seen_ = 0;
};

TEST_F(Workloads, AStatefulSetStartsRollsShrinksRecoversAndGoesInOrder) {
  apply(slow_pod("db").in_set("StatefulSet", 3));
  expect_next("+db-0 +db-1 +db-2");
  kubectl("rollout status sts/db");
  EXPECT_THAT(words(field("pods", ".items[*].spec.nodeName")), UnorderedElementsAre("a", "b", "c"));
  EXPECT_EQ(kubectl("exec db-1 -- printenv HOSTNAME"), "db-1\n");

  kubectl(R"(patch sts/db -p '{"spec":{"updateStrategy":{"rollingUpdate":{"partition":1}}}}')");
  kubectl("rollout restart sts/db");
  expect_next("-db-2 +db-2 -db-1 +db-1");
  kubectl("rollout status sts/db");
  kubectl("rollout undo sts/db");
  expect_next("-db-2 +db-2 -db-1 +db-1");
  EXPECT_THAT(kubectl("rollout history sts/db"), ContainsRegex("\n2 .*\n3 "));
  kubectl("scale sts/db --replicas=1");
  expect_next("-db-2 -db-1");
  kubectl("scale sts/db --replicas=3");
  expect_next("+db-1 +db-2");

  kubectl("cordon a b c");
  kubectl("delete pod db-2 db-0");
  next_events(4);
  kubectl("uncordon a b c");
  expect_next("+db-0 +db-2");
  kubectl("delete sts/db");
  expect_next("-db-2 -db-1 -db-0");
}

TEST_F(Workloads, ParallelWaitsForNobodyAndOnDeleteForTheOperator) {
  const std::string spec = "{podManagementPolicy: Parallel, updateStrategy: {type: OnDelete}}";
  const std::string never = "{exec: {command: ['false']}}";
  apply(cluster->pod("db").with("readinessProbe", never).in_set("StatefulSet", 3, spec));
  EXPECT_THAT(next_events(3), UnorderedElementsAre("db-0 start", "db-1 start", "db-2 start"));
  apply(cluster->pod("db").in_set("StatefulSet", 3, spec));
  kubectl("delete pod db-1");
  EXPECT_THAT(next_events(3), ElementsAre("db-1 SIGTERM", "db-1 exit", "db-1 start"));
  await_field("sts/db", ".status.readyReplicas", "1");
}

TEST_F(Workloads, ApplyAndDeleteNameTheFileOfAPodInTheDirectory) {
  node().run_pod(node().pod("own"));
  const std::string file = node().manifests() / "own.yaml";
  EXPECT_THAT(node().cli({"delete", "pod", "own"}).err, HasSubstr("comes from the file " + file));
  EXPECT_THAT(node().cli({"apply", "-f", file}).err, HasSubstr("pod/own also runs from the file " + file));
  EXPECT_EQ(node().output({"delete", "pod", "own"}), "pod/own deleted\n");
}

TEST_F(Workloads, LogsAndExecTakeAReadyPodOfASetOrOfAService) {
  node().run_pod(node().pod("alike").metadata("labels", "{app: db}"));
  const PodBuilder pod = PodBuilder{"db", {"sh", "-c", "echo $POD; exec sleep 100"}}
                             .with("env", "[{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")
                             .with("readinessProbe", "{" + exec_handler({"sh", "-c", "test $POD = db-1"}) + "}");
  apply(pod.in_set("StatefulSet", 2, "{podManagementPolicy: Parallel}") + "\n---\n" +
        cluster->pod("idle").in_set("Deployment", 0));
  node().await_output({"logs", "sts/db"}, "db-1");
  EXPECT_THAT(node().cli({"exec", "statefulset/db", "--", "printenv", "POD"}),
              FieldsAre(0, "db-1\n", "Found 2 pods, using pod/db-1\n"));

  apply(
      "{apiVersion: v1, kind: Service, metadata: {name: first}, spec: {clusterIP: None, selector: "
      "{statefulset.kubernetes.io/pod-name: db-0}}}\n---\n"
      "{apiVersion: v1, kind: Service, metadata: {name: bare}, spec: {clusterIP: None}}");
  node().await_output({"logs", "svc/first"}, "db-0");
  for (const auto& [operand, complaint] :
       {std::pair{"svc/bare", "service/bare has no pod"}, std::pair{"deploy/idle", "deployment.apps/idle has no pod"},
        std::pair{"deploy/absent", "not found"}, std::pair{"node/a", "is not a pod"},
        std::pair{"deploy/", "a name is empty"}})
    EXPECT_THAT(node().cli({"logs", operand}), FieldsAre(1, "", HasSubstr(complaint)));
  EXPECT_THAT(node().output({"describe", "svc/bare"}), HasSubstr("Endpoints: <none>"));
}

TEST_F(Workloads, AnOptionalSecretThatIsDeletedLeavesItsVolume) {
  kubectl("create secret generic key --from-literal=word=open");
  apply(cluster->pod("app")
            .spec("volumes", "[{name: v, secret: {secretName: key, optional: true}}]")
            .with("volumeMounts", "[{name: v, mountPath: /run/key}]")
            .yaml());
  await_field("pod/app", ".status.phase", "Running");
  EXPECT_EQ(kubectl("exec app -- ls /run/key"), "word\n");
  kubectl("delete secret key");
  await("the file to go", [&] { return kubectl("exec app -- ls /run/key").empty(); });
}

TEST_F(Workloads, RevertingABadTemplateRepairsAStatefulSet) {
  apply(slow_pod("db").in_set("StatefulSet", 2));
  expect_next("+db-0 +db-1");
  apply(slow_pod("db").with("readinessProbe", "{exec: {command: ['false']}}").in_set("StatefulSet", 2));
  expect_next("-db-1 +db-1");
  kubectl("rollout undo sts/db");
  expect_next("-db-1 +db-1");
  await_field("sts/db", ".status.readyReplicas", "2");
}

TEST_F(Workloads, RecreateStopsTheOldPodFirstAndScalingDownTakesTheNewestOrTheOldest) {
  apply(cluster->pod("web", {"linger=200"})
            .spec("nodeName", "b")
            .in_set("Deployment", 1, "{strategy: {type: Recreate}}"));
  next_events(1);
  kubectl("rollout restart deploy/web");
  EXPECT_THAT(next_events(3), ElementsAre(EndsWith("SIGTERM"), EndsWith("exit"), EndsWith("start")));

  std::vector<std::string> by_age;
  for (const int count : {1, 2, 3}) {
    apply(cluster->pod("job").spec("nodeName", "c").in_set("ReplicaSet", count));
    by_age.emplace_back(words(next_events(1).at(0)).front());
  }
  await_field("rs/job", ".status.readyReplicas", "3");
  kubectl("scale rs/job --replicas=2");
  EXPECT_EQ(next_events(2).front(), by_age[2] + " SIGTERM");
  kubectl("annotate rs/job podkeeper/scale-down=oldest");
  kubectl("scale rs/job --replicas=1");
  EXPECT_EQ(next_events(2).front(), by_age[0] + " SIGTERM");
}

TEST_F(Workloads, ALocalVolumePinsItsPodAndASharedOneFollowsIt) {
  kubectl("cordon a c");
  apply(with_claim("pinned", "local") + "---\n" + with_claim("roaming", "shared"));
  for (const std::string name : {"pinned", "roaming"}) {
    await_field("sts/" + name, ".status.readyReplicas", "1");
    kubectl("exec " + name + "-0 -- sh -c 'echo $HOSTNAME >/run/data/note'");
  }
  kubectl("uncordon c");
  kubectl("drain b");
  await_field("pod/roaming-0", ".status.phase} {.spec.nodeName", "Running c");
  EXPECT_EQ(kubectl("exec roaming-0 -- cat /run/data/note"), "roaming-0\n");
  EXPECT_THAT(kubectl("describe pod/pinned-0 pvc/data-pinned-0"),
              HasSubstr("c: does not hold the volume of the claim data-pinned-0"));

  kubectl("delete sts/pinned --cascade=foreground");
  kubectl("uncordon b");
  apply(with_claim("pinned", "local"));
  await_field("sts/pinned", ".status.readyReplicas", "1");
  EXPECT_EQ(kubectl("exec pinned-0 -- cat /run/data/note"), "pinned-0\n");

  // As when the shared file system is not mounted.
  std::filesystem::remove_all(cluster->shared_root() / field("pvc/data-roaming-0", ".spec.volumeName"));
  kubectl("delete pod roaming-0");
  await("the mount to fail",
        [&] { return kubectl("events --for pod/roaming-0").find("FailedMount") != std::string::npos; });
  EXPECT_THAT(must(list_directory(cluster->shared_root())), IsEmpty());
}

TEST_F(Workloads, AHandMadeHostPathVolumeIsMounted) {
  write_text(cluster->shared_root() / "note", "by hand");
  apply(
      "{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {storageClassName: manual, capacity: "
      "{storage: 1Gi}, "
      "accessModes: [ReadWriteOnce], hostPath: {path: " +
      cluster->shared_root().native() + "}}}\n---\n" + with_claim("db", "manual"));
  await_field("sts/db", ".status.readyReplicas", "1");
  EXPECT_EQ(kubectl("exec db-0 -- cat /run/data/note"), "by hand");
  EXPECT_THAT(kubectl("get pv"), ContainsRegex("disk +1Gi +RWO +Retain +Bound +default/data-db-0"));
}

TEST_F(Workloads, ALaterDeleteShortensTheGraceAndNeverLengthensIt) {
  apply(cluster->pod("db", {"ignore"}).spec("nodeName", "b").pre_stop(node().puppet("hook", {"quit=0"})).yaml());
  const int pid = node().await_event("db start").pid;
  const Instant asked = monotonic_now();
  kubectl("delete pod db --grace-period=120 --wait=false");
  const Instant began = node().await_event("db SIGTERM").time;
  await("time to pass", [&] { return monotonic_now() > began + 2s; });
  kubectl("delete pod db --grace-period=6 --wait=false");
  kubectl("delete pod db --grace-period=60 --wait=false");

  await("the kill", [&] { return !is_running(pid); });
  EXPECT_GE(monotonic_now() - asked, 6s);
  EXPECT_LT(monotonic_now() - began, 7500ms);
  EXPECT_THAT(cluster->journal().events(), ElementsAre("db start", "hook start", "hook exit", "db SIGTERM"));
  kubectl("wait --for=delete pod/db");
}

TEST_F(Workloads, AForcedDeletionKillsSoonAndTheSameNodeStillRunsOneCopy) {
  apply(cluster->pod("db", {"ignore"}).spec("nodeName", "b").grace(100s).in_set("StatefulSet", 1));
  const int pid = node().await_event("db-0 start").pid;
  kubectl("delete pod db-0 --force");
  node().await_event("db-0 start", 2);
  EXPECT_FALSE(is_running(pid));
  EXPECT_GE(cluster->journal().seconds_between("db-0 SIGTERM", "db-0 start"), 1.5);
}

TEST_F(Workloads, APodThatItsNodeEvictsStaysFailedAndIsReplaced) {
  apply(cluster->pod("web")
            .with("volumeMounts", "[{name: v, mountPath: /run/v}]")
            .spec("volumes", "[{name: v, emptyDir: {sizeLimit: 10Ki}}]")
            .in_set("ReplicaSet", 1));
  const std::string name{words(next_events(1).at(0)).front()};
  await_field("rs/web", ".status.readyReplicas", "1");
  kubectl("exec " + name + " -- sh -c 'seq 99999 >/run/v/big'");
  EXPECT_THAT(next_events(3),
              ElementsAre(name + " SIGTERM", name + " exit", AllOf(EndsWith(" start"), Not(StartsWith(name)))));
  EXPECT_EQ(field("pod/" + name, ".status.phase} {.status.reason"), "Failed Evicted");
}

TEST_F(Workloads, AVictimOfPreemptionHasExitedBeforeThePreemptorStarts) {
  const auto server = [&](const char* name) {
    return cluster->pod(name, {"linger=300"})
        .with("ports", "[{containerPort: 80}]")
        .spec("nodeSelector", "{kubernetes.io/hostname: b}");
  };
  apply(server("low").yaml());
  next_events(1);
  apply(priority_class("high", 10) + "---\n" + server("high").priority_class("high").yaml());
  EXPECT_THAT(next_events(3), ElementsAre("low SIGTERM", "low exit", "high start"));
}

TEST_F(Workloads, ANodeThatRefusesAPodIsNotFloodedAndTheSetSaysWhy) {
  apply(cluster->pod("web").spec("nodeName", "b").with("resources", "{requests: {cpu: 9999}}").in_set("ReplicaSet", 1));
  const Instant began = monotonic_now();
  const auto attempts = [&] {
    return words(kubectl("get events --field-selector reason=SuccessfulCreate -o name")).size();
  };
  await("a fourth attempt", [&] { return attempts() >= 4; });
  EXPECT_GE(monotonic_now() - began, 2s);
  EXPECT_THAT(field("rs/web", ".status.conditions[0].message"),
              HasSubstr("The node b refused a pod: Node didn't have enough resource: cpu"));
  EXPECT_THAT(kubectl("get pods"), HasSubstr("OutOfcpu"));
  EXPECT_THAT(cluster->journal().events(), IsEmpty());
}

}  // namespace
}  // namespace podkeeper::testing
