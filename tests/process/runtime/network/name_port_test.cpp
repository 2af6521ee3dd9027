// The cluster's names, beside other name servers.
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class NamePort : public RunningNodeTest {
 protected:
  static PodBuilder with_address(PodBuilder pod) { return pod.metadata("annotations", "{podkeeper/network: pod}"); }
  static PodBuilder server() {
    return PodBuilder{"dns", {"dnsmasq", "-d", "-R", "-h", "--address=/#/192.0.2.1"}}.with(
        "ports", "[{containerPort: 53, hostPort: 53, protocol: UDP}, {containerPort: 53, hostPort: 53}]");
  }
  void run_client() const { node->run_pod(with_address({"client", {"sleep", "1000"}})); }
  static void await_server(const std::string& address) {
    await("the server", [&] { return run({"dig", "+short", "+time=1", "@" + address, "x"}).out == "192.0.2.1\n"; });
  }
  void expect_our_answers() const {
    for (const std::string way : {"+notcp", "+tcp"})
      EXPECT_THAT(inside("client", "dig " + way + " absent.cluster.local"), HasSubstr("NXDOMAIN")) << way;
  }
};

TEST_F(NamePort, AHostPortOf53LeavesTheOtherPodsTheirNames) {
  run_client();
  node->run_pod(with_address(server()));
  await_server("127.0.0.1");
  expect_our_answers();
}

TEST_F(NamePort, SoDoesAServerOfTheHostThatListensOnEveryAddress) {
  node->run_pod(server());
  await_server("127.0.0.1");
  run_client();
  expect_our_answers();
}

TEST_F(NamePort, AServerOfTheHostThatRefusesIsPassedOver) {
  node->kill_agent();
  write_text(node->path("resolv.conf"), "nameserver 127.0.0.2\nnameserver 127.0.0.3\n");
  shell("mount --bind " + node->path("resolv.conf").native() + " /etc/resolv.conf");
  node->start_agent();
  const Process refusing{{"dnsmasq", "-d", "-R", "-h", "-z", "-a", "127.0.0.2"}};
  const Process answering{{"dnsmasq", "-d", "-R", "-h", "-z", "-a", "127.0.0.3", "--address=/#/192.0.2.1"}};
  await_server("127.0.0.3");
  await("a refusal",
        [] { return run({"dig", "+time=1", "@127.0.0.2", "x"}).out.find("REFUSED") != std::string::npos; });
  run_client();

  EXPECT_EQ(inside("client", "dig +short wiki.example"), "192.0.2.1\n");
  shell("umount --lazy /etc/resolv.conf");
}

}  // namespace
}  // namespace podkeeper::testing
