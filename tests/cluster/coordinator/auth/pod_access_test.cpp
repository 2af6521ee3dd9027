// The API from inside a pod.
#include "tests/cluster/coordinator/auth/team.h"
#include "tests/cluster/network_fixture.h"
#include "tests/support/etcd_cluster.h"

namespace podkeeper::testing {
namespace {

constexpr const char* kTokenFile = "/var/run/secrets/kubernetes.io/serviceaccount/token";

// With no kubeconfig, kubectl is a client as any controller is: it goes by the pod's files and variables.
Finished kubectl_in(const RealNode& machine, const std::string& pod, const std::string& line) {
  return machine.cli({"exec", pod, "--", "sh", "-c", "HOME=/run " + (build_dir() / "kubectl").native() + " " + line});
}

void await_access(const RealNode& machine, const std::string& pod) {
  await("the API from " + pod, [&] { return kubectl_in(machine, pod, "auth whoami").code == 0; }, 60s);
}

class PodAccess : public TeamTest {
 protected:
  std::string token_of(const std::string& pod) { return node().cli({"exec", pod, "--", "cat", kTokenFile}).out; }
  void await_event(const std::string& pod, const std::string& part) {
    await(part, [&] { return kubectl("events --for pod/" + pod).find(part) != std::string::npos; });
  }
};

TEST_F(PodAccess, APodReachesTheApiAtTheDefaultAddressAndHasNoRightsUntilABindingGivesSome) {
  run_pod(sleeper("web"));
  EXPECT_THAT(kubectl_in(node(), "web", "auth whoami").out, HasSubstr("system:serviceaccount:default:default"));
  EXPECT_THAT(kubectl_in(node(), "web", "get pods").err, HasSubstr("Forbidden"));
  EXPECT_EQ(shell("ip -br link show type bridge"), "");

  kubectl("create rolebinding web --clusterrole view --serviceaccount default:default");
  EXPECT_EQ(kubectl_in(node(), "web", "get pods -o name").out, "pod/web\n");
  EXPECT_EQ(shell("grep -rlF " + token_of("web") + " " + node().state().native() + " || true"), "");
}

TEST_F(PodAccess, APodWithItsOwnAddressReachesTheServiceByItsName) {
  run_pod(sleeper("web").metadata("annotations", "{podkeeper/network: pod}"));
  await_access(node(), "web");
  EXPECT_EQ(kubectl("exec web -- printenv KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT"), "10.96.0.1\n443\n");
  EXPECT_EQ(kubectl("exec web -- curl -sS --cacert /var/run/secrets/kubernetes.io/serviceaccount/ca.crt "
                    "https://kubernetes.default.svc/readyz"),
            "ok");
}

TEST_F(PodAccess, ATokenEndsWithItsPodAndWithItsAccount) {
  kubectl("create serviceaccount app");
  for (const char* name : {"one", "two"}) run_pod(sleeper(name).spec("serviceAccountName", "app"));
  const std::string first = token_of("one");
  const std::string second = token_of("two");
  const std::string asked = kubectl("create token app --duration 10m");
  for (const std::string& token : {first, second, asked}) EXPECT_EQ(status_with_token(token), 200);
  EXPECT_EQ(status_with_token(kubectl("create token app --audience vault")), 401);
  EXPECT_THAT(attempt("create token app --duration 1m").err, HasSubstr("less than 10 minutes"));

  kubectl("delete pod one");
  run_pod(sleeper("one").spec("serviceAccountName", "app"));
  EXPECT_EQ(status_with_token(first), 401);
  EXPECT_EQ(status_with_token(second), 200);

  kubectl("delete serviceaccount app");
  kubectl("create serviceaccount app");
  for (const std::string& token : {second, asked}) EXPECT_EQ(status_with_token(token), 401);
  await("a new token in the running pod", [&] { return status_with_token(token_of("two")) == 200; });
}

TEST_F(PodAccess, APodStartsWithoutItsAccountOrRoomForItsTokenAndSaysSo) {
  run_pod(sleeper("orphan").spec("serviceAccountName", "later"));
  await_event("orphan", "later");
  EXPECT_EQ(token_of("orphan"), "");
  kubectl("create serviceaccount later");
  await("its token", [&] { return status_with_token(token_of("orphan")) == 200; });

  apply(secret("key", "{word: sesame}"));
  run_pod(sleeper("crowded")
              .spec("volumes", "[{name: v, secret: {secretName: key}}]")
              .with("volumeMounts", "[{name: v, mountPath: /run/secrets}]"));
  await_event("crowded", "gets no token");
  EXPECT_EQ(kubectl("exec crowded -- cat /run/secrets/word"), "sesame");

  node().run_pod(sleeper("own"));
  EXPECT_EQ(token_of("own"), "");
}

TEST_F(PodAccess, WhileTheCoordinatorIsAwayAPodRestartsWithItsLastTokenOrNone) {
  run_pod(cluster->pod("web"));
  const std::string token = token_of("web");
  const int pid = node().await_event("web start").pid;
  cluster->kill_coordinator();
  node().kill_agent();
  node().start_agent();
  ::kill(pid, SIGKILL);
  const int second_pid = node().await_event("web start", 2).pid;
  await("the last token", [&] { return token_of("web") == token; });

  node().kill_agent();
  for (const int shim : node().shim_pids()) ::kill(shim, SIGKILL);
  ::kill(second_pid, SIGKILL);
  node().start_agent();
  node().await_event("web start", 3);
  cluster->start_coordinator();
  await("a token again", [&] { return token_of("web") == token; });
}

using PodAccessOnEtcd = MachineTest;

TEST_F(PodAccessOnEtcd, APodKeepsItsAccessThroughAChangeOfLeader) {
  EtcdCluster lab;
  lab->start_node("d");
  lab->apply(PodBuilder{"web", {"sleep", "1000"}}.metadata("annotations", "{podkeeper/network: pod}").yaml());
  await_access((*lab)["b"], "web");

  lab.coordinator("a").signal(SIGKILL);
  await("another leader", [&] { return has_word("b c", lab.leader("b")); });
  await("the Service to leave the old leader out", [&] {
    const std::string found = (*lab)["b"].cli({"get", "endpoints", "kubernetes"}).out;
    return found.find("10.0.0.2:7443") != std::string::npos && found.find("10.0.0.1:") == std::string::npos;
  });
  await_access((*lab)["b"], "web");
  for (int attempt = 0; attempt < 6; ++attempt) EXPECT_EQ(kubectl_in((*lab)["b"], "web", "auth whoami").code, 0);
}

class PrometheusInAPod : public NetworkTest {
 protected:
  static Path program() { return build_dir() / "clients/prometheus"; }
  void SetUp() override {
    if (!path_exists(program())) GTEST_SKIP() << "needs Prometheus; see ./dev test";
    NetworkTest::SetUp();
  }
  void await_target(const std::string& label) {
    const Argv request{"curl", "-sm5", "http://" + address_of("prometheus") + ":9090/api/v1/targets"};
    await(label, [&] { return run(request).out.find(label) != std::string::npos; }, 60s);
  }
};

TEST_F(PrometheusInAPod, DiscoversPodsAndNodesWithItsServiceAccount) {
  kubectl("create serviceaccount prometheus");
  kubectl("create clusterrole discover --verb get,list,watch --resource pods,nodes");
  kubectl("create clusterrolebinding prometheus --clusterrole discover --serviceaccount default:prometheus");
  const Argv server{std::filesystem::canonical(program()), "--config.file=/run/config/yaml",
                    "--storage.tsdb.path=/run/data"};
  apply_all({config_map("prometheus", R"({yaml: '{global: {scrape_interval: 1h}, scrape_configs: [
                 {job_name: pods, kubernetes_sd_configs: [{role: pod}]},
                 {job_name: nodes, kubernetes_sd_configs: [{role: node}]}]}'})"),
             placed(PodBuilder{"prometheus", server}, "b")
                 .with("image", "busybox")
                 .with("volumeMounts", "[{name: config, mountPath: /run/config}, {name: data, mountPath: /run/data}]")
                 .spec("volumes", "[{name: config, configMap: {name: prometheus}}, {name: data, emptyDir: {}}]")
                 .spec("serviceAccountName", "prometheus")
                 .yaml(),
             service("prometheus", "ports: [{port: 9090}]")});

  for (const std::string name : {"a", "b", "c"}) await_target(R"("__meta_kubernetes_node_name":")" + name);
  apply(placed(nginx_pod("later"), "c").yaml());
  await_target(R"("__meta_kubernetes_pod_name":"later")");
  EXPECT_THAT(kubectl("logs prometheus"), Not(HasSubstr("level=error")));
}

}  // namespace
}  // namespace podkeeper::testing
