// Jobs, CronJobs, DaemonSets and budgets, as kubectl's own commands make and read them.
#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

using Tasks = KubectlTest;

TEST_F(Tasks, AreMadeAwaitedAndReadByKubectl) {
  kubectl("create job once --image=host -- echo done");
  kubectl("create cronjob nightly --image=host --schedule='0 2 1 1 *' -- echo dumped");
  kubectl("create job by-hand --from=cronjob/nightly");
  apply(PodBuilder{"parts", {"printenv", "JOB_COMPLETION_INDEX"}}.in_job(
      "{completionMode: Indexed, completions: 3, parallelism: 2}"));
  kubectl("wait --for=condition=complete job --all --timeout=60s");

  EXPECT_EQ(kubectl("logs job/by-hand"), "dumped\n");
  EXPECT_EQ(node().output({"logs", "job/once"}), "done\n");
  EXPECT_THAT(words(kubectl("logs -l job-name=parts")), ::testing::UnorderedElementsAre("0", "1", "2"));
  EXPECT_THAT(kubectl("get all"), AllOf(ContainsRegex("job.batch/parts +Complete +3/3"),
                                        ContainsRegex("cronjob.batch/nightly +0 2 1 1 . +<none> +False +0")));
  EXPECT_THAT(kubectl("describe job/once cronjob/nightly"), HasSubstr("1 Succeeded / 0 Failed"));

  kubectl("patch cronjob nightly -p '{\"spec\": {\"schedule\": \"@every 2s\"}}'");
  await("a run", [&] { return words(kubectl("get jobs -o name")).size() > 3; });
  kubectl("delete cronjobs,jobs --all");
  await("the pods to go", [&] { return kubectl("get pods -o name").empty(); });
}

TEST_F(Tasks, AJobInTheDirectoryRunsOnceForEachVersionAndOutlastsItsCoordinator) {
  const auto declare = [&](const char* version) {
    write_text(node().manifests() / "migrate.yaml", node().pod("migrate", {version}).in_job("{backoffLimit: 0}"));
  };
  declare("v1");
  const int pid = node().await_event("migrate start").pid;
  cluster->kill_coordinator();
  ::kill(pid, SIGUSR2);
  cluster->start_coordinator();
  await_field("job/migrate", ".status.succeeded", "1");

  declare("v2");
  node().await_event("migrate start", 2);
  declare("v3");
  node().await_event("migrate start", 3);
  EXPECT_THAT(cluster->journal().events(), ElementsAre("migrate start", "migrate exit", "migrate start",
                                                       "migrate SIGTERM", "migrate exit", "migrate start"));
}

TEST_F(Tasks, ADaemonSetRollsAndRollsBackAndADrainHeedsItAndABudget) {
  apply(cluster->pod("daemon").in_daemon_set() + "---\n" + cluster->pod("web").in_set("Deployment", 3));
  kubectl("set env ds/daemon VERSION=2");
  kubectl("rollout status ds/daemon");
  kubectl("rollout undo ds/daemon");
  kubectl("rollout status ds/daemon");
  EXPECT_EQ(field("pods -l app=daemon", ".items[*].spec.containers[0].env[*].name"), "POD POD POD");
  EXPECT_THAT(kubectl("get ds"), ContainsRegex("daemon +3 +3 +3 +3 +3"));

  kubectl("create pdb web --selector=app=web --min-available=3");
  await_field("pdb/web", ".status.currentHealthy", "3");
  EXPECT_THAT(attempt("drain b --ignore-daemonsets --timeout=1s").err, HasSubstr("web needs 3 healthy pods and has 3"));
  for (const char* name : {"a", "b"}) {
    EXPECT_THAT(node(name).output({"shutdown", "plan"}),
                HasSubstr("budget default/web would be broken: it needs 3 healthy pods, and the other nodes have 2."));
  }

  kubectl("patch pdb web -p '{\"spec\": {\"minAvailable\": 2}}'");
  EXPECT_EQ(at_path(node("b").document({"shutdown", "plan"}), "brokenBudgets").spelling(), "[]");
  kubectl("drain b --ignore-daemonsets");
  EXPECT_THAT(kubectl("get pods --field-selector spec.nodeName=b -o name"), MatchesRegex("pod/daemon-.....\n"));

  cluster->kill_coordinator();
  const Finished alone = node("b").cli({"shutdown", "plan"});
  EXPECT_THAT(alone.out, HasSubstr("daemon-"));
  EXPECT_THAT(alone.err, HasSubstr("disruption budgets are not checked"));
}

}  // namespace
}  // namespace podkeeper::testing
