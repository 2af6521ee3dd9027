// The rules that close the name server's port and the tunnel's to strangers.
#include "runtime/protocol/network_slot.h"
#include "tests/cluster/network_fixture.h"

namespace podkeeper::testing {
namespace {

// Without encryption, since with it a stranger's packets to the pods' range are dropped whatever their port.
class GuardedPorts : public NetworkTest {
 protected:
  std::string settings() override { return NetworkTest::settings() + "nodeNetworkEncryption: none\n"; }
  // Source NAT picks a port at random. This table comes before podkeeper's on node a, and picks the given one.
  static void force_source_nat(const std::string& rule) {
    shell("nft 'table ip chance { chain pick { type nat hook postrouting priority 99; " + rule + "; }; }'");
  }
};

TEST_F(GuardedPorts, AConnectionThatNatGivesTheNameServersPortIsAnswered) {
  apply_all({placed(nginx_pod("web"), "b").yaml(), service("web")});
  await_endpoints(address_of("web"), 1);

  force_source_nat(fmt::format("tcp dport 80 snat to 10.244.0.1:{}", runtime::kNameServerPort));
  EXPECT_EQ(fetch("a", address_of("web"), 80), "web");
}

TEST_F(GuardedPorts, AQueryThatNatGivesTheTunnelsPortIsAnswered) {
  const Process outer{
      {"sh", "-c", "exec " + on_host("outside") + "dnsmasq -d -R -h -p 5353 --address=/#/192.0.2.1 2>/dev/null"}};
  apply(client("asker", "a").yaml());
  await_ready("pod/asker");
  const std::string ask = "dig +short +time=2 +tries=1 -p 5353 @10.0.0.9 x";
  await_inside("asker", ask, "192.0.2.1");
  await_doctor("a", "not encrypted, as nodeNetworkEncryption asks");

  force_source_nat(fmt::format("udp dport 5353 snat to 10.0.0.1:{}", runtime::kTunnelPort));
  EXPECT_EQ(inside("asker", ask), "192.0.2.1");
}

TEST_F(GuardedPorts, TheNameServerAnswersNoOtherHost) {
  apply(service("web"));
  await("the names", [] { return run({"dig", "@10.244.0.1", "+time=1", "+tries=1", "cluster.local"}).code == 0; });
  shell(on_host("outside") + "ip route add 10.244.0.0/22 via 10.0.0.1");
  for (const char* host : {"outside", "b"})
    await(std::string{"a way from "} + host, [&] { return fetch(host, "10.244.0.1", 1).ends_with("refused"); });

  for (const int port : {53, int{runtime::kNameServerPort}}) {
    for (const char* way :
         {"outside dig @10.244.0.1", "outside dig +tcp @10.244.0.1", "outside dig @10.0.0.1", "b dig @10.244.0.1"}) {
      const auto line = fmt::format("nsenter --net=/run/netns/{} -p {} +time=1 +tries=1 cluster.local", way, port);
      EXPECT_EQ(run({"sh", "-c", line}).code, 9) << line;
    }
  }
}

TEST_F(GuardedPorts, TheTunnelTakesNothingFromAHostThatIsNoNode) {
  apply_all({placed(nginx_pod("web"), "b").yaml(), service("web")});
  await_endpoints(address_of("web"), 1);
  shell(R"(nft 'table ip seen {
    set ports { type inet_service; flags dynamic; }
    chain note { type filter hook input priority 0; ip saddr 10.0.0.9 add @ports { udp dport }; }
  }')");
  const auto ports_reached = [] { return shell("nft list set ip seen ports"); };

  // The second packet shows that the first has had its chance.
  shell(on_host("outside") +
        fmt::format("bash -c 'echo >/dev/udp/10.0.0.1/{}; echo >/dev/udp/10.0.0.1/9999'", runtime::kTunnelPort));
  await("the second packet", [&] { return ports_reached().find("9999") != std::string::npos; });
  EXPECT_THAT(ports_reached(), HasSubstr("elements = { 9999 }"));
}

}  // namespace
}  // namespace podkeeper::testing
