// The examples as they stand, on Debian's own servers. PostgreSQL's runs in a guest, the stack on three nodes, and
// the demo with the shutdowns.
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class Example : public NodeTest {
 protected:
  // The unpacked packages are laid over the host's directories, for this test alone.
  void SetUp() override {
    NodeTest::SetUp();
    if (!node) return;
    // Their /var is copied, since they may lie below /var themselves, and overlayfs refuses layers that overlap.
    shell("cd " + (build_dir() / "servers").native() + R"(
      mkdir /run/etc /run/usr && cp -a var /run/var
      for top in etc usr var; do
        mkdir /run/$top.work
        [ $top = var ] && lower=/var || lower=$PWD/$top:/$top
        mount -t overlay overlay /$top -o lowerdir=$lower,upperdir=/run/$top,workdir=/run/$top.work
      done)");
    node->configure(must(read_file(examples / "config.yaml")));
  }

  void run_example(const std::string& name) {
    EXPECT_EQ(node->cli({"validate", examples / name}).err, "");
    std::filesystem::copy(examples / name, node->manifests());
    node->start_agent();
  }

  const Path examples = source_dir() / "manifests/examples";
};

TEST_F(Example, NginxServesAPageThatChangesWithoutARestart) {
  run_example("nginx");
  node->await_ready("nginx");
  EXPECT_EQ(shell("curl -s 127.0.0.1:8080"), "<h1>Hello from podkeeper</h1>\n");
  EXPECT_FALSE(path_exists("/run/nginx.pid"));

  shell("sed -i s/Hello/Goodbye/ " + (node->manifests() / "nginx.yaml").native());
  await("the new page", [] { return shell("curl -s 127.0.0.1:8080") == "<h1>Goodbye from podkeeper</h1>\n"; });
  EXPECT_THAT(node->output({"logs", "nginx"}), HasSubstr("200 30 \"-\" \"kube-probe/1.34\""));

  node->remove("nginx");
  await_nothing_left();
  EXPECT_THAT(node->output({"describe", "pod", "nginx"}),
              AllOf(HasSubstr("Sent SIGQUIT"), HasSubstr("exited with code 0"), Not(HasSubstr("Version Before"))));
}

TEST_F(Example, AManifestWrittenForKubernetesRunsUnchangedOnTheHostsNginx) {
  shell(
      "ln -sf ../sites-available/default /etc/nginx/sites-enabled/; mkdir -p /var/www/html; echo default "
      ">/var/www/html/index.html");
  write_text(node->manifests() / "web.yaml",
             "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: "
             "[{name: nginx, image: 'nginx:1.21', ports: [{containerPort: 80}]}]}}");
  node->start_agent();

  await("the page", [] { return shell("curl -s -m 1 10.244.0.2 || true") == "default\n"; });
  EXPECT_EQ(node->field("web", "status.containerStatuses.0.restartCount"), "0");
}

TEST_F(Example, RedisKeepsItsDataAcrossARestartAndItsPasswordToItself) {
  run_example("redis");
  node->await_ready("redis");
  EXPECT_EQ(node->output({"exec", "redis", "--", "redis-cli", "set", "colour", "teal"}), "OK\n");
  EXPECT_THAT(shell("redis-cli get colour"), HasSubstr("NOAUTH"));

  node->cli({"exec", "redis", "--", "redis-cli", "shutdown"});
  node->await_field("redis", "status.containerStatuses.0.restartCount", "1");
  node->await_ready("redis");

  EXPECT_EQ(node->output({"exec", "redis", "--", "redis-cli", "get", "colour"}), "teal\n");
  EXPECT_THAT(node->output({"describe", "pod", "redis"}) + node->agent_log(), Not(HasSubstr("change-this")));
}

TEST_F(Example, TheSidecarOutlastsTheJobAndThenThePodCompletes) {
  run_example("sidecar");
  node->await_status("job", "Completed");

  EXPECT_EQ(node->output({"logs", "job", "-c", "shipper"}), "billing counted 3\n");
  EXPECT_EQ(node->field("job", "status.containerStatuses.0.state.terminated.message"), "billing counted 3\n");
  await_nothing_left();
}

TEST_F(Example, EachOneHasATest) {
  EXPECT_THAT(must(list_directory(examples)),
              ElementsAre("config.yaml", "demo", "nginx", "postgresql", "redis", "sidecar", "stack"));
  EXPECT_EQ(node->cli({"validate", examples / "postgresql"}).err, "");
}

}  // namespace
}  // namespace podkeeper::testing
