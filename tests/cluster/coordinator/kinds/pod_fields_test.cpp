// Fields of a Pod that take both the coordinator and the node.
#include "tests/cluster/release.h"

namespace podkeeper::testing {
namespace {

PodBuilder with_scratch(PodBuilder pod) {
  return pod.with("volumeMounts", "[{name: tmp, mountPath: /run/scratch}]")
      .spec("volumes",
            "[{name: tmp, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], "
            "resources: {requests: {storage: 1Gi}}}}}}]");
}

class PodFields : public KubectlTest {
 protected:
  void start_cluster() override { start("a"); }

  void set_gate(const std::string& status) {
    kubectl(R"(patch pod web --subresource=status -p '{"status":{"conditions":[{"type":"example.com/warm","status":")" +
            status + R"("}]}}')");
  }
};

TEST_F(PodFields, AnEphemeralVolumeOutlastsAShutdownAndIsDeletedWithItsPod) {
  apply(with_scratch(cluster->pod("job")).yaml());
  await_starts(1);
  kubectl("exec job -- sh -c 'echo work >/run/scratch/file'");
  const Path folder = field("pv/" + field("pvc/job-tmp", ".spec.volumeName"), ".spec.local.path");
  EXPECT_EQ(must(read_file(folder / "file")), "work\n");
  kubectl(R"(patch pvc job-tmp -p '{"spec":{"resources":{"requests":{"storage":"2Gi"}}}}')");
  await_field("pvc/job-tmp", ".status.capacity.storage", "2Gi");

  node().output({"shutdown", "start"});
  node().output({"shutdown", "cancel"});
  await_starts(2);
  node().await_output({"exec", "job", "--", "cat", "/run/scratch/file"}, "work");

  kubectl("delete pod job");
  await("the folder to go", [&] { return must(list_directory(node().state() / "volumes")).empty(); });
  await("the claim and the volume to go", [&] { return kubectl("get pvc,pv -o name").empty(); });
}

TEST_F(PodFields, AReadinessGateDecidesReadyAndTheEndpointWhateverTheNodeReports) {
  apply(cluster->pod("web")
            .metadata("labels", "{app: web}")
            .spec("readinessGates", "[{conditionType: example.com/warm}]")
            .yaml());
  apply("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: None, selector: {app: web}}}");
  const auto await_ready = [&](bool is_ready) {
    await_field("pod/web", R"(.status.conditions[?(@.type=="Ready")].status)", is_ready ? "True" : "False");
    await_field("endpointslices -l kubernetes.io/service-name=web", ".items[0].endpoints[0].conditions.ready",
                is_ready ? "true" : "false");
  };
  const std::string message = R"(.status.conditions[?(@.type=="Ready")].message)";
  await_field("pod/web", message,
              R"(corresponding condition of pod readiness gate "example.com/warm" does not exist.)");
  await_ready(false);
  set_gate("True");
  await_ready(true);

  ::kill(cluster->journal().last("web start").pid, SIGKILL);
  await_field("pod/web", ".status.containerStatuses[0].restartCount", "1");
  await_ready(true);
  set_gate("False");
  await_ready(false);
  EXPECT_THAT(field("pod/web", message), HasSubstr(R"(is not "True", but False)"));
}

using PodFieldsOfRelease01 = OnRelease01<KubectlTest>;

TEST_F(PodFieldsOfRelease01, AnUpgradeStartsNoRefusedPodAndTakesNoneOutOfService) {
  const PodBuilder declared = node()
                                  .pod("declared")
                                  .metadata("annotations", "{podkeeper/network: pod}")
                                  .spec("securityContext", "{sysctls: [{name: net.ipv4.tcp_syncookies, value: '1'}]}");
  node().write(declared);
  apply(with_scratch(cluster->pod("assigned")).yaml());
  apply(cluster->pod("gated").spec("readinessGates", "[{conditionType: example.com/warm}]").yaml());
  for (const char* pod : {"declared", "assigned"}) node().await_status(pod, "CreateContainerConfigError");
  kubectl("wait --for=condition=Ready pod/gated");

  node().program = built("podkeeper");
  cluster->kill_coordinator();
  cluster->start_coordinator();
  for (int start = 0; start < 2; ++start) {
    node().kill_agent();
    node().start_agent();
    node().await_output({"describe", "pod", "declared"}, "waits until this file is edited");
    node().await_output({"describe", "pod", "assigned"}, "waits until it is deleted");
  }
  EXPECT_THAT(node().cli({"doctor"}).out, HasSubstr("sysctls: was refused before the upgrade"));
  apply(with_scratch(cluster->pod("new")).yaml());
  await_starts(2);
  kubectl("wait --for=condition=Ready pod/gated pod/new");
  EXPECT_EQ(kubectl("get pvc -o name"), "persistentvolumeclaim/new-tmp\n");
  kubectl(R"(patch pvc new-tmp -p '{"spec":{"resources":{"requests":{"storage":"2Gi"}}}}')");

  write_text(node().manifests() / "declared.yaml", declared.yaml() + "\n# Start it.\n");
  await_starts(3);
  EXPECT_THAT(cluster->journal().events(), ElementsAre("gated start", "new start", "declared start"));
}

}  // namespace
}  // namespace podkeeper::testing
