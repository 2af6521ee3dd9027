#include "coordinator/engine/apply.h"
#include "tests/sim/coordinator/rights/team.h"

namespace podkeeper::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class Privileges : public TeamTest {
 protected:
  static PodBuilder plain(const std::string& name = "web") {
    return PodBuilder{name, {"serve"}}.with("image", "web:1");
  }
  static auto privileged_by(const std::string& reason) {
    return AllOf(HasSubstr("violates PodSecurity"), HasSubstr(reason));
  }
  static std::string claim(const std::string& name, const std::string& more) {
    return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name +
           "}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, " + more + "}}";
  }
  void apply_host_volume(const std::string& more = "") {
    cluster.apply(
        "{apiVersion: v1, kind: PersistentVolume, metadata: {name: root}, spec: {storageClassName: manual, "
        "capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /etc}, " +
        more + "}}");
  }
};

TEST_F(Privileges, WhatWouldBeRootOnANodeIsRefusedInAPodAndInEveryTemplate) {
  const std::vector<std::pair<PodBuilder, std::string>> cases{
      {plain().with("image", "host"), "a program of the host"},
      {plain().init("setup", {"true"}), "a program of the host in the container \"setup\""},
      {plain().with("image", "docker.io/library/served:2"), "which the node a serves by hostImages"},
      {plain().spec("volumes", "[{name: v, hostPath: {path: /}}]"), "the hostPath volume"},
      {plain().spec("hostNetwork", "true"), "hostNetwork"},
      {plain().spec("hostPID", "true"), "hostPID"},
      {plain().spec("hostIPC", "true"), "hostIPC"},
      {plain().metadata("annotations", "{podkeeper/network: host}"), "the host's network"},
      {plain().with("ports", "[{containerPort: 22, hostPort: 22}]"), "a hostPort"},
      {plain().with("securityContext", "{privileged: true}"), "privileged: true"},
      {plain().with("securityContext", "{capabilities: {add: [SYS_ADMIN]}}"), "SYS_ADMIN"},
      {plain().spec("securityContext", "{seccompProfile: {type: Unconfined}}"), "Unconfined"},
      {plain().with("livenessProbe", "{httpGet: {host: 127.0.0.1, port: 2379}}"), "names a host"},
      {plain().priority_class("system-node-critical"), "the priority class"}};
  for (const auto& [pod, reason] : cases) {
    for (const User& user : {editor, admin, member("boss", "cluster-admin")})
      EXPECT_THAT(create(user, pod.yaml()), privileged_by(reason));
    for (const char* kind : {"Deployment", "ReplicaSet", "StatefulSet"})
      EXPECT_THAT(create(editor, pod.in_set(kind, 0)), privileged_by(reason)) << kind;
    for (const std::string& other : {pod.in_daemon_set(), pod.in_job(), pod.in_cron_job("@daily")})
      EXPECT_THAT(create(editor, other), privileged_by(reason)) << other;
  }
  EXPECT_EQ(create(editor, plain().in_set("Deployment", 1)), kAllowed);
  EXPECT_THAT(patch(editor, "deploy/web", "{spec: {template: {spec: {hostPID: true}}}}"), privileged_by("hostPID"));
  EXPECT_EQ(create(editor, plain("bare").yaml()), kAllowed);
  json::value changed = cluster.registry().cluster().find(key_of("pod/bare"))->document;
  changed.at_pointer("/spec/containers/0/image") = "host";
  EXPECT_THAT(patch(editor, "pod/bare", to_text(changed)), privileged_by("a program of the host"));
}

TEST_F(Privileges, ACronJobPassesItsConfinementOnAndGuardsWhatItMounts) {
  EXPECT_EQ(create(editor, plain().in_cron_job("* * * * *")), kAllowed);
  cluster.advance(1min);
  EXPECT_THAT(cluster.column("pods", "metadata.annotations"), ::testing::ElementsAre(HasSubstr("confined")));

  cluster.apply(
      PodBuilder{"backup", {"sh"}}.with("envFrom", "[{configMapRef: {name: script}}]").in_cron_job("@yearly"));
  EXPECT_THAT(create(editor, config_map("script", "{}")), privileged_by("backup"));
}

TEST_F(Privileges, AJobThatOnlyNamesAPrivilegedCronJobDoesNotHoldItUp) {
  cluster.apply(PodBuilder{"backup", {"sh"}}.in_cron_job("* * * * *", "{concurrencyPolicy: Forbid}"));
  EXPECT_EQ(create(editor, plain("forged").in_job()), kAllowed);
  EXPECT_EQ(patch(editor, "job/forged",
                  "{metadata: {annotations: {batch.kubernetes.io/cronjob-scheduled-timestamp: '2100-01-01T00:00:00Z'}, "
                  "ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: backup, controller: true, uid: " +
                      cluster.field("cj/backup", "metadata.uid") + "}]}}"),
            kAllowed);
  cluster.advance(1min);
  EXPECT_THAT(cluster.names("jobs"), ::testing::SizeIs(2));
}

TEST_F(Privileges, WhatADirectorysJobMountsStaysGuardedOnceTheJobIsGone) {
  const std::string job = PodBuilder{"migrate", {"sh"}}.with("envFrom", "[{configMapRef: {name: script}}]").in_job();
  apply_directory(cluster.writer(), {cluster.field("node/a", "metadata.uid")},
                  {.objects = {{"job.yaml", manifests::parse_manifests(job).objects.at(0).document}}});
  cluster.remove("job/migrate", "{propagationPolicy: Background}");
  ASSERT_THAT(cluster.names(), ::testing::IsEmpty());
  EXPECT_THAT(create(editor, config_map("script", "{}")), privileged_by("migrate"));
}

TEST_F(Privileges, AnEphemeralVolumeCannotMakeAPrivilegedSetsNextClaim) {
  cluster.apply(PodBuilder{"db", {"sh"}}.in_set("StatefulSet", 1, with_claim("local")));
  create(editor, plain("data-db")
                     .spec("volumes",
                           "[{name: '1', ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], "
                           "resources: {requests: {storage: 1Gi}}}}}}]")
                     .yaml());
  EXPECT_THAT(cluster.names("pvc"), ::testing::ElementsAre("data-db-0"));
}

TEST_F(Privileges, OnlyAClusterAdministratorOpensANamespace) {
  const std::string label = "{metadata: {labels: {pod-security.kubernetes.io/enforce: privileged}}}";
  EXPECT_THAT(patch(member("boss", "cluster-admin"), "ns/default", label), HasSubstr("only a cluster administrator"));
  cluster.patch("ns/default", label);
  EXPECT_EQ(create(editor, plain().with("image", "host").yaml()), kAllowed);
}

TEST_F(Privileges, AServiceMayNotTakeANodesAddressOrTheApis) {
  const auto service = [](const std::string& more) {
    return "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 22}], " + more + "}}";
  };
  EXPECT_THAT(create(editor, service("externalIPs: [10.0.0.1]")), privileged_by("externalIPs"));
  EXPECT_THAT(create(editor, service("type: LoadBalancer")), privileged_by("LoadBalancer"));
  EXPECT_THAT(patch(editor, "svc/kubernetes", "{spec: {selector: {app: web}}}"), privileged_by("the cluster's API"));
  EXPECT_EQ(create(editor, service("type: NodePort")), kAllowed);
}

TEST_F(Privileges, APrivilegedPodAndWhatItMountsCanBeReadButNotChangedRemovedOrEntered) {
  cluster.apply(config_map("script", "{run: 'true'}") + "---\n" + config_map("other", "{}") + "---\n" +
                plain("root")
                    .with("image", "host")
                    .with("envFrom", "[{secretRef: {name: later, optional: true}}]")
                    .spec("volumes", "[{name: v, configMap: {name: script}}]")
                    .yaml());
  const std::string path = " /api/v1/namespaces/default/pods/root/";
  for (const char* part : {"exec", "attach", "portforward"})
    EXPECT_THAT(may(editor, "GET" + path + part), privileged_by("a program of the host"));
  EXPECT_THAT(patch(editor, "pod/root", "{metadata: {labels: {a: b}}}"), privileged_by("a program of the host"));
  EXPECT_THAT(patch(editor, "cm/script", "{data: {run: sh}}"), privileged_by("Pod default/root"));
  EXPECT_THAT(create(editor, secret("later", "{LD_PRELOAD: x}")), privileged_by("Pod default/root"));

  EXPECT_EQ(patch(editor, "cm/other", "{data: {run: sh}}"), kAllowed);
  EXPECT_EQ(may(editor, "GET" + path + "log"), kAllowed);
  EXPECT_THAT(remove(editor, "pod/root"), privileged_by("a program of the host"));
  cluster.remove("pod/root");
  EXPECT_EQ(patch(editor, "cm/script", "{data: {run: sh}}"), kAllowed);
}

TEST_F(Privileges, AClaimGetsAHostsFolderOnlyIfThatIsReservedForIt) {
  apply_host_volume();
  EXPECT_THAT(create(editor, claim("named", "storageClassName: manual, volumeName: root")),
              privileged_by("not reserved"));
  EXPECT_EQ(create(editor, claim("data", "storageClassName: manual")), kAllowed);
  const PodBuilder pod = plain().spec("volumes", "[{name: v, persistentVolumeClaim: {claimName: data}}]");
  EXPECT_EQ(create(editor, pod.yaml()), kAllowed);
  EXPECT_EQ(cluster.field("pvc/data", "status.phase"), "Pending");

  apply_host_volume("claimRef: {namespace: default, name: data}");
  EXPECT_EQ(cluster.field("pvc/data", "status.phase"), "Bound");
  EXPECT_EQ(may(editor, "GET /api/v1/namespaces/default/pods/web/exec"), kAllowed);
}

TEST_F(Privileges, NorDoTheClaimsOfAConfinedSet) {
  apply_host_volume();
  EXPECT_EQ(create(editor, plain().in_set("StatefulSet", 1, with_claim("manual"))), kAllowed);
  EXPECT_EQ(cluster.field("pvc/data-web-0", "status.phase"), "Pending");
}

TEST_F(Privileges, AVolumeThatIsBoundAlreadyCanBeReserved) {
  apply_host_volume();
  cluster.apply(claim("data", "storageClassName: manual"));
  const PodBuilder pod = plain().spec("volumes", "[{name: v, persistentVolumeClaim: {claimName: data}}]");
  EXPECT_THAT(create(editor, pod.yaml()), privileged_by("not reserved"));
  cluster.patch("pv/root", "{spec: {claimRef: {uid: null}}}");
  cluster.patch("pv/root", "{metadata: {annotations: null}}");
  EXPECT_EQ(create(editor, pod.yaml()), kAllowed);
}

TEST_F(Privileges, APrivilegedSetsPodCanBeRestartedButItsFutureClaimsCannotBeUsed) {
  cluster.apply(plain("db").spec("hostPID", "true").in_set("StatefulSet", 1, with_claim("local")));
  EXPECT_EQ(remove(editor, "pod/db-0"), kAllowed);
  EXPECT_THAT(remove(editor, "sts/db"), privileged_by("hostPID"));
  EXPECT_THAT(
      create(editor, plain().spec("volumes", "[{name: v, persistentVolumeClaim: {claimName: data-db-7}}]").yaml()),
      privileged_by("in common with"));
}

TEST_F(Privileges, AConfinedSetMakesNoPodFromAPrivilegedTemplateInItsHistory) {
  cluster.apply(
      plain().spec("hostPID", "true").with("envFrom", "[{configMapRef: {name: old}}]").in_set("StatefulSet", 1));
  cluster.starts_are_slow = true;
  cluster.patch("sts/web", "{spec: {template: {spec: " + to_text(from_yaml(plain().yaml()).at("spec")) + "}}}");
  cluster.patch("sts/web", "{spec: {template: {spec: {hostPID: null}}}}");
  EXPECT_THAT(create(editor, config_map("old", "{BASH_ENV: x}")), privileged_by("ControllerRevision"));

  EXPECT_EQ(patch(editor, "sts/web", "{spec: {updateStrategy: {rollingUpdate: {partition: 5}}}}"), kAllowed);
  EXPECT_EQ(remove(editor, "pod/web-0"), kAllowed);
  EXPECT_THAT(cluster.names(), ::testing::IsEmpty());
}

TEST_F(Privileges, AConfinedDeploymentNeitherAdoptsNorRevivesAPrivilegedReplicaSet) {
  cluster.apply(plain().spec("hostPID", "true").in_set("ReplicaSet", 1));
  EXPECT_EQ(create(editor, plain().in_set("Deployment", 3, "{paused: true}")), kAllowed);
  EXPECT_EQ(cluster.field("rs/web", "spec.replicas") + cluster.field("rs/web", "metadata.ownerReferences"), "1");
  cluster.remove("rs/web");

  cluster.apply(plain("old").spec("hostPID", "true").in_set("Deployment", 0));
  cluster.patch("deploy/old", "{spec: {paused: true, template: {spec: {hostPID: null}}}}");
  EXPECT_EQ(patch(editor, "deploy/old", "{spec: {replicas: 2}}"), kAllowed);
  EXPECT_THAT(cluster.column("pods", "spec.hostPID"), ::testing::Each(""));
}

TEST_F(Privileges, AWrittenStatusLeadsNoServiceToANodesLoopback) {
  cluster.apply(
      plain().metadata("labels", "{app: web}").yaml() +
      "---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}");
  for (const auto& [address, served] :
       {std::pair{"10.244.0.9", "10.244.0.9"}, {"127.0.0.1", ""}, {"169.254.0.9", ""}}) {
    cluster.set_status(
        "web", "{phase: Running, conditions: [{type: Ready, status: 'True'}], podIP: " + std::string{address} + "}");
    EXPECT_EQ(cluster.field("endpoints/web", "subsets.0.addresses.0.ip"), served);
  }
}

TEST_F(Privileges, AnAccountThatIsAClusterAdministratorIsOutOfReach) {
  cluster.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: ci}}\n---\n" +
                binding("ClusterRoleBinding", "ClusterRole/cluster-admin",
                        "{kind: ServiceAccount, name: ci, namespace: default}"));
  EXPECT_THAT(create(editor, plain().spec("serviceAccountName", "ci").yaml()), privileged_by("cluster administrator"));
  EXPECT_THAT(may(editor, "POST /api/v1/namespaces/default/serviceaccounts/ci/token"),
              privileged_by("cluster administrator"));
  EXPECT_EQ(may(editor, "POST /api/v1/namespaces/default/serviceaccounts/default/token"), kAllowed);
}

TEST_F(Privileges, ThePodsOfAConfinedSetAreMarkedForTheirNodeAndTheMarkCannotBeShed) {
  const auto mark = [&](const std::string& object) {
    return cluster.registry().cluster().find(key_of(object))->annotation(api::kConfinedAnnotation).string();
  };
  EXPECT_EQ(create(editor, plain().in_set("StatefulSet", 1)), kAllowed);
  EXPECT_EQ(mark("pod/web-0"), "true");
  EXPECT_EQ(patch(editor, "pod/web-0", "{metadata: {annotations: null}}"), kAllowed);
  EXPECT_EQ(mark("pod/web-0"), "true");

  cluster.patch("sts/web", "{spec: {replicas: 2, template: {metadata: {annotations: {restarted: now}}}}}");
  EXPECT_EQ(mark("pod/web-1"), "true");
  cluster.patch("sts/web", "{spec: {template: {spec: {hostPID: true}}}}");
  EXPECT_EQ(mark("pod/web-0"), "");
}

}  // namespace
}  // namespace podkeeper::testing
