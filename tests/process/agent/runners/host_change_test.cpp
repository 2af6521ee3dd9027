// The host changes under a running agent. Each test has a network, a host name and an /etc of its own.
#include <sched.h>

#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class HostChange : public RunningNodeTest {
 protected:
  void prepare_for_agent() override {
    ASSERT_EQ(::unshare(CLONE_NEWUTS), 0);
    shell(R"(mkdir /run/etc /run/etc.work
      mount -t overlay overlay /etc -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc.work
      rm -f /etc/resolv.conf; echo search old.example >/etc/resolv.conf
      ip link add lan up type veth peer other; ip link set other up
      ip addr add 10.0.0.1/24 dev lan; ip route add default via 10.0.0.9)");
  }
  void TearDown() override {
    RunningNodeTest::TearDown();
    if (node) run({"umount", "--lazy", "/etc"});
  }
  static PodBuilder sleeper(const std::string& name) {
    return PodBuilder{name, {"sleep", "1000"}}
        .spec("hostAliases", "[{ip: 192.0.2.1, hostnames: [one]}]")
        .spec("dnsConfig", "{options: [{name: rotate}]}");
  }
};

TEST_F(HostChange, NewAndRunningPodsGetItsNameFilesAsTheyAreNow) {
  node->run_pod(sleeper("old"));

  shell("echo 192.0.2.2 two >>/etc/hosts; echo search new.example >/etc/resolv.conf; hostname renamed");
  node->run_pod(sleeper("new"));

  for (const char* pod : {"new", "old"}) {
    EXPECT_THAT(inside(pod, "cat /etc/hosts /etc/resolv.conf"),
                AllOf(HasSubstr("192.0.2.1\tone"), HasSubstr("192.0.2.2 two"), HasSubstr("search new.example")));
  }
  EXPECT_EQ(inside("new", "echo $HOSTNAME"), "renamed\n");
}

TEST_F(HostChange, TheAddressThatAnotherDeviceHadAllAlongIsNotTheNodesNewOne) {
  node->kill_agent();
  shell("ip link add docker0 type bridge; ip addr add 172.17.0.1/16 dev docker0; ip link set docker0 up");
  node->start_agent();
  node->run_pod(sleeper("web"));

  shell("ip addr del 10.0.0.1/24 dev lan");
  // Longer than a new address takes to count.
  const Instant until = monotonic_now() + 3s;
  while (monotonic_now() < until) ASSERT_EQ(node->field("web", "status.hostIP"), "10.0.0.1");

  shell("ip addr add 10.0.0.7/24 dev lan");
  node->await_field("web", "status.hostIP", "10.0.0.7");
}

TEST_F(HostChange, APodStaysReachableWhileTheNodesAddressIsAway) {
  node->run_pod(PodBuilder{"dns", {"dnsmasq", "-d", "-R", "-h", "-p", "5353", "--address=/#/192.0.2.1"}}.metadata(
      "annotations", "{podkeeper/network: pod}"));
  const auto ask = [] { return run({"dig", "+short", "+time=2", "+tries=1", "-p", "5353", "@10.244.0.2", "x"}).out; };
  await("an answer", [&] { return ask() == "192.0.2.1\n"; });

  shell("ip addr del 10.0.0.1/24 dev lan");
  EXPECT_EQ(ask(), "192.0.2.1\n");
  shell("ip addr add 10.0.0.1/24 dev lan");
  EXPECT_EQ(ask(), "192.0.2.1\n");

  await("the route from the node's address",
        [] { return shell("ip route get 10.244.0.2").find("src 10.0.0.1 ") != std::string::npos; });
  EXPECT_THAT(node->agent_log(), Not(HasSubstr("address has changed")));
}

}  // namespace
}  // namespace podkeeper::testing
