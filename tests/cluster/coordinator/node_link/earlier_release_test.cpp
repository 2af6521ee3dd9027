// Streams to a node of release 0.1, and to the pods that its shims still run after an upgrade.
#include "tests/cluster/coordinator/node_link/streams.h"
#include "tests/cluster/release.h"

namespace podkeeper::testing {
namespace {

class StreamsOfRelease01 : public WithRelease01<NetworkTest> {
 protected:
  void SetUp() override {
    if (!path_exists(python_program())) GTEST_SKIP() << kLacksPython;
    WithRelease01::SetUp();
  }
  std::string settings() override { return NetworkTest::settings() + "nodeNetworkEncryption: none\n"; }
  void prepare_machines() override {
    node("b").program = release01_program();
    write_text(node("b").path("config.yaml"), NetworkTest::settings() + "evictionHard: {}\n");
  }
};

TEST_F(StreamsOfRelease01, WhatItLacksIsRefusedClearlyAndItsPodsAreForwardedToAfterAnUpgrade) {
  apply(placed(loopback_server("old"), "b").with("image", "busybox").with("stdin", "true").yaml());
  node().await_output({"logs", "old"}, "listening");
  const std::string lacks = "the node b runs an earlier release of podkeeper, without ";

  EXPECT_EQ(kubectl("exec old -- echo served"), "served\n");
  EXPECT_THAT(attempt("attach old"), FieldsAre(1, "", HasSubstr(lacks + "attach")));
  EXPECT_THAT(attempt("port-forward old :7000"), FieldsAre(1, "", HasSubstr(lacks + "port-forward")));
  EXPECT_THAT(node().cli({"port-forward", "old", ":7000"}), FieldsAre(1, "", HasSubstr(lacks + "port-forward")));
  EXPECT_THAT(run_python_client(node().path("kubeconfig"), R"(
print(refusal('old/exec?command=true&stdout=1', 'v4.channel.k8s.io'), refusal('old/log', 'binary.k8s.io'))
)"),
              AllOf(HasSubstr(lacks + "exec in any protocol but v5"), HasSubstr(lacks + "logs over a WebSocket")));

  EXPECT_THAT(attempt("top nodes"),
              FieldsAre(0, ContainsRegex("\nb +<unknown>"), HasSubstr("the node b: it runs an earlier release")));
  EXPECT_EQ(run_python_client(node().path("kubeconfig"), "print(len(core.list_node().items))"), "3\n");

  const std::string started = field("pod/old", ".status.containerStatuses[0].state");
  node("b").kill_agent();
  node("b").program = built("podkeeper");
  node("b").start_agent();
  node().await_output({"exec", "old", "--", "echo", "served"}, "served");

  Process forwarder{command("exec kubectl port-forward old :7000")};
  EXPECT_EQ(exchange_with(await_local_port(forwarder, 7000), "hello"), "hello");
  EXPECT_THAT(kubectl("top pod old"), ContainsRegex("old +[0-9]+m +[1-9][0-9]*Mi"));
  EXPECT_THAT(attempt("attach -q old"), FieldsAre(1, "", HasSubstr("the pod was started by an earlier release")));
  EXPECT_EQ(field("pod/old", ".status.containerStatuses[0].state"), started);
}

}  // namespace
}  // namespace podkeeper::testing
