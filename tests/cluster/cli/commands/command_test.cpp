// A command that did not do what was asked must say so, and a refusal must be recorded.
#include <fmt/core.h>

#include "tests/cluster/fixture.h"
#include "tests/support/etcd_cluster.h"

namespace podkeeper::testing {
namespace {

using Commands = MachineTest;

TEST_F(Commands, ApplyFailsUnlessItHasAppliedEverything) {
  start("");
  const Path folder = node().path("app");
  const std::string quota = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: once}}\n";
  must(make_directories(folder / "base"));
  write_text(folder / "base/settings.yaml", config_map("settings", "{}"));
  write_text(node().path("quota.yaml"), quota);
  write_text(node().path("both.yaml"), quota + "---\n" + config_map("beside", "{}"));

  EXPECT_THAT(node().cli({"apply", "-f", node().path("quota.yaml")}),
              FieldsAre(1, "", HasSubstr("nothing was changed")));
  EXPECT_THAT(node().cli({"delete", "-f", node().path("quota.yaml")}),
              FieldsAre(1, "", HasSubstr("nothing was changed")));
  EXPECT_THAT(node().cli({"apply", "-f", node().path("both.yaml")}),
              FieldsAre(1, "configmap/beside created\n", HasSubstr("not applied: 1 object")));
  EXPECT_THAT(node().cli({"apply", "-f", folder}), FieldsAre(1, "", HasSubstr("add -R")));
  EXPECT_THAT(node().cli({"validate", folder}), FieldsAre(1, "", HasSubstr("add -R")));
  EXPECT_THAT(node().output({"validate", "-R", folder}), HasSubstr("base/settings.yaml: valid"));
  EXPECT_EQ(node().output({"apply", "-R", "-f", folder}), "configmap/settings created\n");
  EXPECT_EQ(node().output({"delete", "-R", "-f", folder}), "configmap/settings deleted\n");
}

TEST_F(Commands, AFlagThatCannotTakeEffectIsRefused) {
  start("");
  const Path file = node().path("kept.yaml");
  write_text(file, "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, namespace: default}}");
  node().output({"apply", "-n", "default", "-f", file});

  EXPECT_THAT(node().cli({"apply", "-n", "kube-system", "-f", file}),
              FieldsAre(1, "", HasSubstr("is not the one that -n names")));
  EXPECT_THAT(node().cli({"scale", "deploy", "-l", "app=none", "--replicas", "1"}),
              FieldsAre(1, "", HasSubstr("nothing was scaled")));
  EXPECT_EQ(node().cli({"delete", "cm", "kept", "-l", "app=none"}).code, 1);
  EXPECT_EQ(node().cli({"delete", "-f", file, "-l", "app=none"}).code, 2);
  EXPECT_THAT(config_maps_on(node()), ElementsAre("kept"));
}

TEST_F(Commands, DoctorFailsWhileANodeOrTheCoordinatorIsSilent) {
  start("a b", "nodeMonitorGracePeriod: 4s\n");
  EXPECT_EQ(node().cli({"doctor"}).code, 0);
  cluster->apply(cluster->pod("web").spec("nodeName", "b").yaml());
  node().await_ready("web");
  node("b").kill_agent();
  node().await_status("web", "NodeLost");
  EXPECT_THAT(node().output({"describe", "pod", "web"}),
              AllOf(ContainsRegex("\nStatus: +Unknown"), Not(ContainsRegex(" Ready: +True"))));
  EXPECT_THAT(node().cli({"doctor"}), FieldsAre(1, HasSubstr("the node b is silent"), _));
  cluster->kill_coordinator();
  EXPECT_THAT(node().cli({"doctor"}), FieldsAre(1, HasSubstr("coordinator does not answer"), _));
}

TEST_F(Commands, ARefusedEditInTheDirectoryIsAnEventAndCostsNoObject) {
  start("a");
  cluster->apply(priority_class("usual", 1, true));
  write_text(node().manifests() / "gold.yaml", priority_class("gold", 2));
  node().await_output({"get", "pc"}, "gold");

  write_text(node().manifests() / "gold.yaml", priority_class("gold", 3, true));
  node().await_output({"get", "pods"}, "gold.yaml:1: error");
  EXPECT_THAT(node().cli({"describe", "pc", "gold"}).out, AllOf(HasSubstr("value: 2"), HasSubstr("FailedApply")));
}

// Machine c's first coordinator is nginx, with canned responses.
class RefusingCoordinator : public MachineTest {
 protected:
  void replace_with_refusal(int status) {
    nginx_.reset();
    RealNode& machine = (**lab)["c"];
    const Path socket = machine.state() / "coordinator.sock";
    std::filesystem::remove(socket);
    write_text(machine.path("nginx.conf"), fmt::format(R"(daemon off; master_process off; pid nginx.pid; events {{}}
      http {{ access_log off;
        client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
        server {{ listen unix:{}; location ~ z$ {{ return 200; }} location / {{ return {}; }} }} }})",
                                                       socket.native(), status));
    nginx_.emplace(
        Argv{build_dir() / "servers/usr/sbin/nginx", "-e", "stderr", "-p", machine.path(""), "-c", "nginx.conf"});
    await("nginx", [&] { return static_cast<bool>(request_at({socket}, {.path = "/livez"}, 5s)); });
  }

  std::optional<EtcdCluster> lab;

 private:
  std::optional<Process> nginx_;
};

TEST_F(RefusingCoordinator, IsPassedOverByTheAgentAndByCommands) {
  lab.emplace();
  RealNode& machine = (**lab)["c"];
  await("c to know the others",
        [&] { return words(read_file(machine.state() / "coordinator/addresses").value_or("")).size() == 3; });
  lab->coordinator("c").signal(SIGKILL);
  lab->coordinator("c").wait();

  for (const int status : {403, 429}) {
    replace_with_refusal(status);
    machine.start_agent();
    // After a refusal from every coordinator it would wait for 30 s.
    await(
        "the agent to go on",
        [&] { return machine.agent().err().find("connected to the coordinator at 10.0.0.") != std::string::npos; },
        20s);
    machine.kill_agent();
  }
  write_text(machine.path("m.yaml"), config_map("elsewhere", "{}"));
  EXPECT_EQ(machine.output({"apply", "-f", machine.path("m.yaml")}), "configmap/elsewhere created\n");
  replace_with_refusal(500);
  EXPECT_THAT(config_maps_on(machine), ElementsAre("elsewhere"));
  // That write may have been made, so it is not sent again.
  EXPECT_EQ(machine.cli({"apply", "-f", machine.path("m.yaml")}).code, 1);
}

}  // namespace
}  // namespace podkeeper::testing
