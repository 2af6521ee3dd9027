// Nodes that have another firewall. The guest tier has the real Docker, ufw and firewalld.
#include "tests/cluster/network_fixture.h"

namespace podkeeper::testing {
namespace {

class Firewall : public NetworkTest {
 protected:
  void start_pods() {
    apply_all({placed(nginx_pod("web").with("ports", "[{name: http, containerPort: 80, hostPort: 8000}]"), "b").yaml(),
               service("web", "type: NodePort, ports: [{port: 80, nodePort: 30080}]"), host_server("db", "b").yaml(),
               service("db", "type: NodePort, ports: [{port: 80, targetPort: http, nodePort: 30081}]"),
               client("near", "b").yaml(), client("far", "c").yaml()});
    await_ready("pods --all");
  }
  void await_traffic() {
    for (const char* pod : {"near", "far"}) {
      await_inside(pod, "curl -fsS -m 2 web", "web");
      await_inside(pod, "curl -fsS -m 2 db", "on-host");
      await_inside(pod, "curl -fsS -m 2 " + field("pod/web", ".status.podIP"), "web");
    }
  }
  static std::string from_outside(const std::string& ports) {
    return shell(on_host("outside") + "sh -c 'for port in " + ports +
                 "; do curl -fs -m 1 10.0.0.2:$port || printf closed; echo; done' | xargs");
  }
  static void await_from_outside(const std::string& ports, const std::string& wanted) {
    await(wanted + " at " + ports, [&] { return from_outside(ports) == wanted + "\n"; });
  }
};

class Iptables : public Firewall, public WithParamInterface<const char*> {
 protected:
  static std::string iptables(const std::string& host, const std::string& arguments) {
    return shell(fmt::format("{}iptables-{} -w {}", on_host(host), GetParam(), arguments));
  }
};

TEST_P(Iptables, PodsWorkWithNoRuleTypedAndOutsidersReachOnlyWhatIsOpened) {
  for (const char* host : {"b", "c"}) {
    for (const char* rule :
         {"-A INPUT -i lo -j ACCEPT", "-A INPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT", "-P INPUT DROP",
          "-A FORWARD -j REJECT"})
      iptables(host, rule);
  }
  const std::string before = iptables("b", "-S");
  start_pods();

  await_traffic();
  EXPECT_THAT(node("b").cli({"doctor"}).out, Not(HasSubstr("drops the pods' traffic")));
  EXPECT_EQ(from_outside("30080 30081 8000 8080"), "closed closed closed closed\n");
  for (const char* pod : {"near", "far"}) {
    // As a headless Service's client does.
    EXPECT_EQ(inside(pod, "curl -fsS -m 5 10.0.0.2:8080"), "on-host");
    // No Service leads to this port. A refusal would show that the packet has passed the firewall.
    EXPECT_EQ(inside(pod, "curl -sv -m 1 10.0.0.2:5432 10.244.4.1:5432 2>&1 | grep -c refused || true"), "0") << pod;
  }

  // Nor by way of another node, which sends its own traffic to that port through the tunnel.
  shell("ip -n outside route add 10.0.0.2 via 10.0.0.1");
  EXPECT_EQ(from_outside("8080"), "closed\n");
  shell("ip -n outside route del 10.0.0.2");

  const std::string open = "INPUT -p tcp -m multiport --dports 30080,30081,8000 -j ACCEPT";
  iptables("b", "-I " + open);
  await_from_outside("30080 30081 8000", "web on-host web");
  EXPECT_EQ(from_outside("8080"), "closed\n");
  EXPECT_EQ(fetch("outside", "10.0.0.2", 30080, "/peer"), "10.0.0.9");

  iptables("b", "-D " + open);
  kubectl("delete pods,services --all --force");
  await("the rules to go", [&] { return iptables("b", "-S") == before; });
}

INSTANTIATE_TEST_SUITE_P(Both, Iptables, Values("nft", "legacy"), [](const auto& info) { return info.param; });

TEST_F(Firewall, ATableOfTheOwnersIsNamedWithTheCommandThatOpensIt) {
  start_pods();
  await_traffic();
  shell(on_host("b") + R"(nft 'table inet walls {
    chain inbound { type filter hook input priority 0; policy drop; iif lo accept; ct state established accept
      tcp dport 7443 accept comment "podkeeper"; iifname "podkeeper*" udp dport 8453 accept; }
    chain through { type filter hook forward priority 0; ct state established accept; reject; }
  }')");
  EXPECT_EQ(inside("near", "curl -fs -m 1 web || echo closed"), "closed");

  const std::string lead = "To let it through, run: ";
  await_doctor("b", "the nftables table inet walls drops the pods' traffic");
  const std::string report = node("b").cli({"doctor"}).out;
  const std::string command{split(std::string_view{report}.substr(report.find(lead) + lead.size()), '\n').front()};
  for (const std::string pod : {"near", "db"})
    await("the event", [&] { return kubectl("describe pod " + pod).find(lead + command) != std::string::npos; });
  shell(on_host("b") + command);

  await_traffic();
  EXPECT_EQ(from_outside("30080 30081 8000 8080"), "closed closed closed closed\n");
  await("doctor to agree", [&] { return node("b").cli({"doctor"}).out.find("walls") == std::string::npos; });
}

TEST_F(Firewall, SoIsAChainThatIsClosedBesideOneThatIsOpen) {
  shell(on_host("b") + R"(nft 'table inet walls {
    chain pods { iifname "podkeeper*" accept; }
    chain inbound { type filter hook input priority 0; policy drop; ct state vmap { established : accept, new : jump pods }; }
    chain through { type filter hook forward priority 0; policy drop; }
  }')");
  apply(service("web"));
  await_doctor("b", "nft 'insert rule inet walls through ct mark and 0x2000000 != 0 accept'");
}

TEST_F(Firewall, SoIsOneThatIsLoadedJustBeforeOurRulesChange) {
  // While the network comes up, the firewalls are looked at for other reasons.
  start_pods();
  await_traffic();
  shell(on_host("b") +
        "nft 'flush ruleset; table inet walls { chain through { type filter hook forward priority 0; "
        "policy drop; }; }'");
  apply(service("other"));
  await_doctor("b", "the nftables table inet walls drops the pods' traffic");
}

TEST_F(Firewall, SoIsOneThatHasTheNamesOfIptablesButRulesThatItCannotRead) {
  shell(on_host("b") + R"(nft 'table ip filter {
    chain FORWARD { type filter hook forward priority 0; policy drop; ct state vmap { established : accept }; }
  }')");
  apply(service("web"));
  await_doctor("b", "nft 'insert rule ip filter FORWARD ct mark");
}

TEST_F(Firewall, AHostThatWasNoRouterDoesNotBecomeOne) {
  // A private network behind b, with a server on it. The stranger uses b as its router.
  shell(R"(ip netns add private; ip -n b link add eth1 up type veth peer eth0 netns private
    ip -n b addr add 192.0.2.1/24 dev eth1; ip -n private addr add 192.0.2.2/24 dev eth0; ip -n private link set eth0 up
    ip -n private route add default via 192.0.2.1; ip -n outside route add 192.0.2.0/24 via 10.0.0.2)");
  shell(on_host("b") + "sysctl -q net.ipv4.ip_forward=0");
  const std::string knock = "curl -sv -m 1 192.0.2.2 2>&1 | grep -c refused || true";
  const auto forwarding = [] { return shell(on_host("b") + "sysctl -n net.ipv4.conf.eth0.forwarding"); };
  start_pods();
  await_traffic();

  EXPECT_EQ(inside("near", knock), "1");
  EXPECT_EQ(shell(on_host("outside") + knock), "0\n");
  kubectl("delete pods,services --all --force");
  await("forwarding to be off again", [&] { return forwarding() == "0\n"; });

  start_pods();
  shell(on_host("b") + "sysctl -q net.ipv4.ip_forward=1");
  await("the owner's choice to count", [&] { return shell(on_host("outside") + knock) == "1\n"; });
}

TEST_F(Firewall, AHostsOwnBridgeStillJoinsItsVirtualMachines) {
  shell(on_host("b") + R"(sh -ec 'sysctl -q net.ipv4.ip_forward=0; ip link add vms up type bridge nf_call_iptables 1
    for n in 1 2; do ip link add tap$n up master vms type veth peer eth$n; done')");
  shell(R"(for n in 1 2; do
    ip netns add vm$n; ip -n b link set eth$n netns vm$n; ip -n vm$n addr add 192.0.2.$n/24 dev eth$n
    ip -n vm$n link set eth$n up; done)");
  start_pods();
  await_traffic();

  EXPECT_EQ(shell(on_host("vm1") + "curl -sv -m 5 192.0.2.2 2>&1 | grep -c refused || true"), "1\n");
}

TEST_F(Firewall, AHostWhoseRulesCannotBeLoadedBecomesNoRouter) {
  shell(on_host("b") + "sysctl -q net.ipv4.ip_forward=0; mount --bind /bin/false /usr/sbin/nft");
  apply(service("web"));
  await_doctor("b", "nft failed");
  EXPECT_EQ(shell(on_host("b") + "sysctl -n net.ipv4.conf.eth0.forwarding; umount --lazy /usr/sbin/nft"), "0\n");
}

TEST_F(Firewall, AnOutsidersFirstPacketComesRoundUnderAStrictSourceCheckAndInFragments) {
  shell(on_host("b") + "sysctl -q net.ipv4.conf.all.rp_filter=1 net.ipv4.conf.default.rp_filter=1");
  start_pods();
  await_traffic();
  await_from_outside("30080 30081 8000", "web on-host web");

  apply(service("nobody", "type: NodePort, ports: [{port: 80, nodePort: 30082}]"));
  await("the rule",
        [] { return shell(on_host("b") + "nft list ruleset").find("to-host-6-30082") != std::string::npos; });
  EXPECT_THAT(fetch("outside", "10.0.0.2", 30082), HasSubstr("refused"));

  const PodBuilder reader{"sink",
                          {"perl", "-MIO::Socket::INET", "-e",
                           "$| = 1; $s = IO::Socket::INET->new(LocalPort => 7, Proto => q(udp)); print qq(up\\n); "
                           "print length($d), qq(\\n) while $s->recv($d, 9999)"}};
  apply(placed(PodBuilder{reader}.with("image", "busybox"), "b")
            .with("ports", "[{containerPort: 7, hostPort: 7000, protocol: UDP}]")
            .yaml());
  await("the server", [&] { return attempt("logs sink").out == "up\n"; });
  await("the rule",
        [] { return shell(on_host("b") + "nft list ruleset").find("to-host-17-7000") != std::string::npos; });
  shell(on_host("outside") + "bash -c 'head -c 4000 /dev/zero >/dev/udp/10.0.0.2/7000'");
  await("the datagram", [&] { return kubectl("logs sink") == "up\n4000\n"; });
}

}  // namespace
}  // namespace podkeeper::testing
