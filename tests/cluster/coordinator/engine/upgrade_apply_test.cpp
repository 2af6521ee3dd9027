// What the programs of release 0.1 applied, through an upgrade under running pods.
#include "tests/cluster/release.h"

namespace podkeeper::testing {
namespace {

class AppliedByRelease01 : public OnRelease01<KubectlTest> {
 protected:
  void declare_web(const std::string& variables) {
    write_text(node().manifests() / "web.yaml", node().pod("web").with("env", variables).in_set("Deployment", 1));
  }
  // Each pod's identity and runs, and the sets' revisions.
  std::string what_runs() {
    return field("pods", "..metadata.uid} {..restartCount} {..deletionTimestamp} {..startedAt") +
           kubectl("get rs,controllerrevisions -o name");
  }
};

TEST_F(AppliedByRelease01, KeepsRunningAndIsThenOwnedByItsManifest) {
  const std::string db = cluster->pod("db").in_set("StatefulSet", 1, with_claim("local"));
  const std::string bare = cluster->pod("bare").yaml();
  declare_web("[{name: KEPT, value: a}, {name: DROPPED, value: b}]");
  cluster->apply(db);
  apply(bare);
  await_starts(3);
  kubectl("set env deploy/web ADDED=c");
  await_starts(4);
  await_field("pods", ".items[*].status.containerStatuses[*].ready", "true true true");
  const std::string before = what_runs();

  node().program = built("podkeeper");
  cluster->kill_coordinator();
  cluster->start_coordinator();
  EXPECT_THAT(attempt("set image pod/bare main=other").err, HasSubstr("until the node a is upgraded"));
  node().kill_agent();
  node().start_agent();
  // The directory is sent whole, so this shows that its other file has been looked at.
  write_text(node().manifests() / "later.yaml", config_map("later", "{}"));
  await_field("cm/later", ".metadata.name", "later");
  EXPECT_THAT(kubectl("apply -f m.yaml --prune --all"), Not(HasSubstr("pruned")));
  cluster->apply(db);
  EXPECT_EQ(apply(bare), "pod/bare unchanged\n");
  kubectl("apply --server-side -f m.yaml");
  kubectl("patch deploy/web -p '{\"spec\":{\"revisionHistoryLimit\":5}}'");
  kubectl("patch sts/db -p '{\"spec\":{\"revisionHistoryLimit\":5}}'");
  EXPECT_EQ(what_runs(), before);
  EXPECT_THAT(kubectl("describe deploy/web"), ContainsRegex("NewReplicaSet: +web-"));
  EXPECT_THAT(cluster->journal().events_but_starts(), ElementsAre("web SIGTERM", "web exit"));

  declare_web("[{name: KEPT, value: d}]");
  await_field("deploy/web", ".spec.template.spec.containers[0].env[*].value", "d c");
}

}  // namespace
}  // namespace podkeeper::testing
