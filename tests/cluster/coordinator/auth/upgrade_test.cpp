// What release 0.1 has issued and skipped, after an upgrade.
#include "tests/cluster/coordinator/auth/team.h"
#include "tests/cluster/release.h"

namespace podkeeper::testing {
namespace {

class AccessAfterRelease01 : public OnRelease01<TeamTest> {
 protected:
  void upgrade() {
    node().kill_agent();
    cluster->kill_coordinator();
    node().program = built("podkeeper");
    cluster->start_coordinator();
    node().start_agent();
  }
};

TEST_F(AccessAfterRelease01, ItsKubeconfigsAndJoinTokensWorkAsOneRowUntilThatIsRevoked) {
  const std::string token = cluster->token();
  upgrade();
  write_text(node().path("new"), node().output({"kubeconfig"}));
  kubectl("create namespace shop");
  node("b").launch(node("b").command({"agent", "--join", token}));
  kubectl("wait --for=create node/b");
  EXPECT_THAT(node().output({"credentials", "list"}), ContainsRegex("\nunrecorded +admin +cluster-admin"));

  node().output({"credentials", "revoke", "unrecorded"});

  EXPECT_THAT(attempt("get pods").err, HasSubstr("You must be logged in"));
  node("c").launch(node("c").command({"agent", "--join", token}));
  await("the refusal", [&] { return node("c").agent_log().find("has been revoked") != std::string::npos; });
  EXPECT_EQ(as("new", "wait --for=condition=Ready node/b").code, 0);
}

TEST_F(AccessAfterRelease01, NoPodRestartsNoServiceMovesAndASkippedBindingWaitsForAnEdit) {
  apply("{apiVersion: v1, kind: Service, metadata: {name: first}, spec: {clusterIP: 10.96.0.1, ports: [{port: 80}]}}");
  apply(cluster->pod("web").in_set("Deployment", 1));
  const std::string file = config_map("beside", "{}") + R"(---
    {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: old},
     roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: Group, name: 'system:serviceaccounts'}]}
)";
  write_text(node().manifests() / "old.yaml", file);
  kubectl("wait --for=create configmap/beside");
  kubectl("rollout status deploy/web");

  upgrade();

  node().await_output({"doctor"}, "ClusterRoleBinding old was skipped before the upgrade");
  EXPECT_EQ(field("svc/first svc/kubernetes", ".items[*].spec.clusterIP"), "10.96.0.1 10.96.0.2");
  run_pod(sleeper("new"));
  EXPECT_EQ(kubectl("get clusterrolebindings -o name"), "");
  write_text(node().manifests() / "old.yaml", file + "# wanted\n");
  kubectl("wait --for=create clusterrolebinding/old");
  EXPECT_THAT(cluster->journal().events(), SizeIs(1));
}

}  // namespace
}  // namespace podkeeper::testing
