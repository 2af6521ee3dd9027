// What `podkeeper status` finds, and the alerts that follow from the same.
#include "api/node/health.h"
#include "tests/cluster/coordinator/maintenance/volumes.h"

namespace podkeeper::testing {
namespace {

class Status : public VolumeTest {
 protected:
  std::string settings() override {
    return VolumeTest::settings() + "nodeMonitorGracePeriod: 4s\nnodeNetworkEncryption: none\n";
  }
};

TEST_F(Status, NamesEachThingThatIsWrongOnAnyNode) {
  apply_all({nginx_pod("web").in_set("Deployment", 1), service("web")});
  node().await_output({"status"}, "All is well.");
  const Finished well = node().cli({"status"});
  EXPECT_THAT(well.out, AllOf(ContainsRegex("a \\(coordinator\\) +Ready .* interrupt nothing\n"),
                              ContainsRegex("default/web +Deployment +1/1\n"),
                              HasSubstr("note     Traffic between nodes is not encrypted")));

  apply(nginx_pod("stuck").spec("nodeSelector", "{gpu: present}").in_set("Deployment", 2));
  write_text(node("b").manifests() / "typo.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: \"\\e[31m\"}\n");
  ASSERT_EQ(run(command("openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=x -days 3")).code,
            0);
  kubectl("create secret tls site --cert=cert --key=key");
  write_text("/run/reboot-required", "");
  give_small_disk("b", "1m");
  shell("head -c 1000K /dev/zero >" + (node("b").state() / "volumes/filler").native());
  node("c").kill_agent();

  const Argv wanted{"The node c fell silent",
                    "Deployment default/stuck has 0 of 2 pods available.",
                    "typo.yaml:3: error: metadata.name",
                    "The certificate in Secret default/site expires in 2d.",
                    "The node b is due for a reboot.",
                    "On b: less than 3% of the disk of"};
  for (const std::string& problem : wanted) node().await_output({"status"}, problem);
  const Finished ailing = node().cli({"status"});
  EXPECT_EQ(ailing.code, 1);
  EXPECT_THAT(ailing.out, AllOf(Not(HasSubstr("All is well")), Not(HasSubstr("\033"))));
  EXPECT_THAT(node().cli({"status", "-o", "json"}).out, HasSubstr(R"("topic": "certificate")"));
  EXPECT_THAT(node("b").cli({"status"}).out,
              AllOf(HasSubstr("typo.yaml"), Not(HasSubstr("stuck")), HasSubstr("This is one node.")));
  const std::string metrics = kubectl("get --raw /metrics");
  EXPECT_THAT(metrics, AllOf(HasSubstr(R"(podkeeper_problems{topic="node",subject="c"} 1)"),
                             HasSubstr(R"(topic="workload",subject="deployment/default/stuck")")));
  kubectl("create clusterrole metrics --verb=get --non-resource-url=/metrics");
  kubectl("create clusterrolebinding metrics --clusterrole=metrics --user=prometheus");
  write_text(files / "scraper", node().output({"kubeconfig", "--user", "prometheus", "--role", "view"}));
  write_text(files / "metrics", kubectl("get --raw /metrics --kubeconfig " + (files / "scraper").native()));
  shell(
      fmt::format("{}/servers/usr/bin/promtool check metrics <{}", build_dir().native(), (files / "metrics").native()));

  cluster->kill_coordinator();
  const Finished alone = node("b").cli({"status"});
  EXPECT_EQ(alone.code, 1);
  EXPECT_THAT(alone.out, AllOf(HasSubstr("The coordinator cannot be asked"), HasSubstr("typo.yaml")));
}

TEST(AlertRules, EachTopicOfAProblemFiresAnAlert) {
  const TempDir folder;
  std::string cases;
  for (const std::string_view topic : names_of(api::Finding::Topic{})) {
    cases += fmt::format(R"(
  - interval: 1m
    input_series:
      - {{series: 'podkeeper_problems{{topic="{0}",subject="x"}}', values: 1x12000}}
      - {{series: podkeeper_nodes, values: 3x12000}}
    promql_expr_test:
      - {{expr: 'count(ALERTS{{alertstate="firing"}})', eval_time: 8d, exp_samples: [{{labels: '{{}}', value: 1}}]}})",
                         topic);
  }
  write_text(folder / "test.yaml", fmt::format("rule_files: [{}/docs/alerts.yaml]\nevaluation_interval: 4m\ntests:{}\n",
                                               source_dir().native(), cases));
  const Finished tested = run({build_dir() / "servers/usr/bin/promtool", "test", "rules", folder / "test.yaml"});
  EXPECT_EQ(tested.code, 0) << tested;
}

}  // namespace
}  // namespace podkeeper::testing
