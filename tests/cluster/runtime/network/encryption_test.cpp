// WireGuard between the nodes: the kernel's if this machine has it, and otherwise wireguard-go.
#include "runtime/process/tool.h"
#include "tests/cluster/network_fixture.h"
#include "tests/cluster/runtime/network/capture.h"

namespace podkeeper::testing {
namespace {

class Encryption : public NetworkTest {
 protected:
  void serve_on_b() {
    apply_all({placed(nginx_pod("web"), "b").yaml(), service("web")});
    await_endpoints(address_of("web"), 1);
  }
  void restart_coordinator(const std::string& more_settings) {
    cluster->kill_coordinator();
    node().configure(settings() + more_settings);
    cluster->start_coordinator();
  }
  static std::string tunnel_on(const std::string& host) {
    return std::string{trim(shell(on_host(host) + "ip -o link | grep -o 'podkeeper0-[a-z]*' | xargs"))};
  }
  void await_tunnels(const std::string& name) {
    for (const char* host : {"a", "b", "c"}) await(name + " on " + host, [&] { return tunnel_on(host) == name; });
  }
  // Counts the packets that b passes on to its pods from this address.
  static void count_from(const std::string& sender) {
    shell(on_host("b") + "nft 'table ip seen { chain note { type filter hook postrouting priority 0; ip saddr " +
          sender + " oifname podkeeper0 counter; }; }'");
  }
  static std::string counted_packets() {
    return shell(on_host("b") + "nft list table ip seen | grep -o 'packets [0-9]*'");
  }
};

TEST_F(Encryption, TheLinkCarriesNoTextOfARequestUnlessTheSettingAsks) {
  const std::string members =
      "{apiVersion: v1, kind: Service, metadata: {name: members}, spec: {selector: {app: db}, clusterIP: None, ports: "
      "[{port: 8080}]}}";
  apply_all({placed(nginx_pod("web"), "b").yaml(), service("web"), host_server("db", "b").yaml(),
             service("db", "type: NodePort, ports: [{port: 80, targetPort: http, nodePort: 30080}]"), members,
             client("own", "c").yaml(), client("host", "c", "host").yaml()});
  await_ready("pods --all");
  for (const char* name : {"web", "db"}) await_endpoints(address_of(name), 1);
  const std::string pod = field("pod/web", ".status.podIP");
  Capture link{"b"};

  for (const char* asker : {"own", "host"}) {
    for (const std::string& place : {pod, std::string{"web"}})
      EXPECT_EQ(inside(asker, "curl -fsS -m 5 '" + place + "/?sesame'"), "web");
    for (const std::string place : {"db", "members:8080", "10.0.0.3:30080"}) {
      EXPECT_EQ(inside(asker, "curl -fsS -m 5 '" + place + "/?sesame'"), "on-host");
      EXPECT_EQ(inside(asker, "curl -fsS -m 5 " + place + "/peer"), "10.0.0.3") << asker << " to " << place;
    }
  }
  EXPECT_EQ(fetch("outside", "10.0.0.1", 30080, "/?sesame"), "on-host");
  EXPECT_FALSE(link.holds("sesame"));
  EXPECT_FALSE(link.holds("on-host"));
  EXPECT_THAT(node("b").cli({"doctor"}).out, HasSubstr("traffic between nodes is encrypted by "));

  restart_coordinator("nodeNetworkEncryption: none");
  await_tunnels("podkeeper0-vx");
  await_inside("own", "curl -fsS -m 2 'web/?sesame'", "web");
  EXPECT_TRUE(link.holds("sesame"));

  restart_coordinator("");
  await_tunnels("podkeeper0-wg");
  await_inside("own", "curl -fsS -m 2 'web/?again'", "web");
  EXPECT_FALSE(link.holds("?again"));
}

TEST_F(Encryption, AHostPodThatIsNotReadyIsReachedThroughTheTunnelToo) {
  apply_all({host_server("db", "b").with("readinessProbe", "{exec: {command: ['false']}}").yaml(),
             service("db", "clusterIP: None, ports: [{port: 8080}]")});
  await_field("endpointslices", ".items[0].endpoints[0].addresses[0]", "10.0.0.2");
  await("the rule", [] { return run({"nft", "list", "chain", "ip", "podkeeper", "to-10.0.0.2-6-8080"}).code == 0; });
  Capture link{"b"};

  await("an answer", [] { return fetch("a", "10.0.0.2", 8080, "/?sesame") == "on-host"; });

  EXPECT_FALSE(link.holds("sesame"));
}

TEST_F(Encryption, AStrangerReachesNoPodByVxlanOrByRouting) {
  serve_on_b();
  const std::string pod = field("pod/web", ".status.podIP");
  const std::string query = "bash -c 'echo forged >/dev/udp/" + pod + "/7'";
  // As the node c would send it: from c's address, to the MAC address that b's VXLAN device has.
  shell(on_host("outside") + fmt::format(R"(sh -ec '
    sysctl -q net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2
    ip addr add 10.0.0.3/32 dev lo; ip addr add 10.244.8.77/32 dev lo
    ip link add forger up type vxlan id 1 local 10.0.0.3 remote 10.0.0.2 dstport 8473
    ip neigh add 10.0.0.2 lladdr 02:70:0a:00:00:02 dev forger
    ip route add {}/32 via 10.0.0.2 dev forger onlink src 10.244.8.77')",
                                         pod));
  count_from("{ 10.244.8.77, 10.0.0.9 }");
  Capture link{"b"};

  shell(on_host("outside") + query);
  shell(fmt::format("ip -n outside route replace {}/32 via 10.0.0.2 src 10.0.0.9", pod));
  shell(on_host("outside") + query + "; " + on_host("outside") + "bash -c 'echo routed >/dev/udp/" + pod + "/7'");

  ASSERT_TRUE(link.holds("forged") && link.holds("routed"));
  EXPECT_EQ(fetch("a", address_of("web"), 80), "web");
  EXPECT_EQ(counted_packets(), "packets 0\n");

  // The same packets do arrive on a network that is trusted.
  restart_coordinator("nodeNetworkEncryption: none");
  await("a routed packet", [&] { return shell(on_host("outside") + query), counted_packets() != "packets 0\n"; });
  await_tunnels("podkeeper0-vx");
  const std::string routed = counted_packets();
  shell(fmt::format("ip -n outside route replace {}/32 via 10.0.0.2 dev forger onlink src 10.244.8.77", pod));
  await("a forged packet", [&] { return shell(on_host("outside") + query), counted_packets() != routed; });
}

TEST_F(Encryption, ADeletedNodeReachesNoPod) {
  serve_on_b();
  const std::string pod = field("pod/web", ".status.podIP");
  ASSERT_EQ(fetch("c", pod, 80), "web");
  // Its devices, keys and routes stay as they are.
  node("c").kill_agent();
  await_field("node/c", ".status.conditions[?(@.type==\"Ready\")].status", "Unknown");

  kubectl("delete node c");
  await("b to drop it", [] { return shell("ip -n b route").find("10.244.8.0/22") == std::string::npos; });

  count_from("{ 10.244.8.0/22, 10.0.0.3 }");
  EXPECT_THAT(fetch("c", pod, 80), HasSubstr("connect to"));
  shell("ip -n c route add " + pod + " via 10.0.0.2");
  EXPECT_THAT(fetch("c", pod, 80), HasSubstr("connect to"));
  EXPECT_EQ(counted_packets(), "packets 0\n");
  EXPECT_EQ(fetch("a", pod, 80), "web");
}

TEST_F(Encryption, APrivateKeyStaysOnItsNodeAndNobodyCanReplaceThePublicOne) {
  serve_on_b();
  const Path file = node("b").state() / "wireguard.json";
  const json::value key = must(parse_json(must(read_file(file))));
  const std::string annotation = R"(.metadata.annotations.podkeeper/wireguard-public-key)";
  EXPECT_EQ(std::filesystem::status(file).permissions(), std::filesystem::perms{0600});
  EXPECT_EQ(field("node/b", annotation), at_path(key, "publicKey").text());
  EXPECT_EQ(shell("grep -rslF -D skip '" + at_path(key, "privateKey").string() + "' " + node("a").state().native() +
                  " " + node("b").state().native() + " || true"),
            file.native() + "\n");

  kubectl("annotate node b --overwrite podkeeper/wireguard-public-key=" + field("node/c", annotation));
  EXPECT_EQ(field("node/b", annotation), at_path(key, "publicKey").text());
}

TEST_F(Encryption, ANodeIsReachedAgainAfterLosingItsProcessesOrItsKey) {
  serve_on_b();
  const auto key_of_c = [&] { return field("node/c", ".metadata.annotations.podkeeper/wireguard-public-key"); };
  const std::string first = key_of_c();
  const auto crash = [&](const std::string& damage) {
    node("c").kill_agent();
    node("c").cgroup().kill();
    await("c's processes to end", [&] { return !node("c").cgroup().populated(); });
    shell("ip -n c link del podkeeper0-wg2 || true; " + damage);
    node("c").start_agent();
    await_endpoints(address_of("web"), 1);
  };

  crash("true");
  EXPECT_EQ(key_of_c(), first);
  // As on a copy of another node's disk.
  crash("cp " + (node("b").state() / "wireguard.json").native() + " " + node("c").state().native());
  EXPECT_THAT(key_of_c(),
              AllOf(Ne(first), Ne(field("node/b", ".metadata.annotations.podkeeper/wireguard-public-key"))));
}

TEST_F(Encryption, MtusFollowTheLink) {
  shell("head -c 3M /dev/urandom >" + (files / "big").native());
  apply_all({placed(nginx_pod("web"), "b").yaml(), service("web"), client("old", "c").yaml()});
  await_ready("pods --all");
  const auto set_links = [](int mtu) {
    shell(fmt::format("for h in a b c; do ip -n $h link set eth0 mtu {0}; ip -n outside link set port$h mtu {0}; done",
                      mtu));
    for (const std::string host : {"a", "b", "c"}) {
      await("the tunnel of " + host, [&] {
        return shell("ip -n " + host + " -o link | grep podkeeper0-wg").find("mtu " + std::to_string(mtu - 60)) !=
               std::string::npos;
      });
    }
  };
  const auto mtu_of = [&](const char* pod) { return inside(pod, "ip -o link show eth0 | grep -o 'mtu [0-9]*'"); };
  const auto fragments = [] { return shell(on_host("c") + "nstat -asz IpReasmReqds | awk 'NR > 1 { print $2 }'"); };
  EXPECT_EQ(mtu_of("old"), "mtu 1440");

  set_links(1300);
  apply(client("new", "c").yaml());
  await_ready("pod/new");
  EXPECT_EQ(mtu_of("new"), "mtu 1240");
  for (const char* pod : {"old", "new"}) inside(pod, "curl -fsS -m 20 web/big | cmp - " + (files / "big").native());
  EXPECT_EQ(fragments(), "0\n");

  set_links(9000);
  apply(client("jumbo", "a").yaml());
  await_ready("pod/jumbo");
  EXPECT_EQ(mtu_of("jumbo"), "mtu 8940");
  inside("jumbo", "curl -fsS -m 20 web/big | cmp - " + (files / "big").native());
}

TEST_F(Encryption, ANodeWithAClashingRouteLeavesTheClearTunnelToo) {
  restart_coordinator("nodeNetworkEncryption: none");
  serve_on_b();
  shell("for h in b c; do ip -n $h route add 10.244.200.0/24 via 10.0.0.9; done");
  // This one's new process has never had a bridge.
  node("c").cgroup().kill();
  for (const char* name : {"b", "c"}) await_doctor(name, "clashes with this host's route");

  restart_coordinator("");

  await("b to switch", [] { return tunnel_on("b") == "podkeeper0-wg"; });
  await("c to have no tunnel", [] { return shell("ip -n c link").find("podkeeper0-") == std::string::npos; });
}

TEST_F(Encryption, DoctorNamesAPeerThatDoesNotAnswer) {
  shell(on_host("c") +
        "nft 'table ip wall { chain in { type filter hook prerouting priority -400; udp dport 8473 drop; }; }'");
  apply(service("web"));
  await_doctor("b", "the node at 10.0.0.3 does not answer through the tunnel");
  EXPECT_THAT(node("b").cli({"doctor"}).out, Not(HasSubstr("10.0.0.1 does not answer")));
}

TEST_F(Encryption, DoctorCallsTrafficEncryptedOnlyOnceTheTunnelHasSwitched) {
  restart_coordinator("nodeNetworkEncryption: none");
  serve_on_b();
  await_doctor("b", "not encrypted, as nodeNetworkEncryption asks");
  const int network = node("b").network_pid();
  ::kill(network, SIGSTOP);

  restart_coordinator("");

  await_doctor("b", "this node is switching to WireGuard");
  ::kill(network, SIGCONT);
  await_doctor("b", "traffic between nodes is encrypted by ");
}

TEST_F(Encryption, APeerWithoutAKeyIsNamedAndGetsNoRequestThatAnotherCanServe) {
  write_text(node("c").state() / "wireguard.json", R"({"formatVersion": 999})");
  apply_all({placed(nginx_pod("web"), "b").yaml(), placed(nginx_pod("web-lost"), "c").yaml(), service("web")});
  await_ready("pods --all");
  std::string report;
  await("a to have every key but c's", [&] {
    report = node("a").cli({"doctor"}).out;
    return report.find("10.0.0.3 has no WireGuard key") != std::string::npos &&
           report.find("10.0.0.2 has no WireGuard key") == std::string::npos;
  });
  EXPECT_THAT(report, Not(HasSubstr("10.0.0.3 does not answer")));
  const std::string address = address_of("web");
  await("the first answer", [&] { return fetch("a", address, 80) == "web"; });

  for (int count = 0; count < 20; ++count) ASSERT_EQ(fetch("a", address, 80), "web");
}

TEST_F(Encryption, ANodeThatCannotEncryptSaysSoAndSendsNothingInTheClear) {
  // A kernel's WireGuard cannot be hidden. There, a key that cannot be read has the same effect.
  const bool is_in_kernel = run({"unshare", "-n", "ip", "link", "add", "test", "type", "wireguard"}).code == 0;
  const std::string obstacle = is_in_kernel ? node("c").state() / "wireguard.json" : runtime::find_tool("wireguard-go");
  is_in_kernel ? write_text(obstacle, R"({"formatVersion": 999})") : void(shell("mount --bind /dev/null " + obstacle));
  apply_all({placed(nginx_pod("web"), "b").yaml(), service("web"), host_server("db", "b").yaml(),
             service("db", "ports: [{port: 80, targetPort: http}]"), client("asker", "c").yaml()});
  await_ready("pods --all");
  await_doctor("c", "pods on other nodes cannot be reached: " +
                        (is_in_kernel ? obstacle : "the kernel has no WireGuard; install wireguard-go"));
  await("the event", [&] { return kubectl("describe pod asker").find("NoTunnel") != std::string::npos; });
  shell(on_host("outside") + R"(nft 'table netdev seen { chain c { type filter hook ingress device portc priority 0;
    ip daddr { 10.244.0.0/16, 10.96.0.0/16, 10.0.0.2 } counter; }; }')");

  for (const std::string& place : {field("pod/web", ".status.podIP"), address_of("web"), address_of("db")})
    EXPECT_THAT(fetch("c", place, 80), HasSubstr("connect to"));
  EXPECT_THAT(shell(on_host("outside") + "nft list table netdev seen"), HasSubstr("packets 0 "));
  EXPECT_EQ(fetch("b", address_of("web"), 80), "web");

  shell((is_in_kernel ? "rm " : "umount --lazy ") + obstacle);
  await_endpoints(address_of("web"), 1);
}

}  // namespace
}  // namespace podkeeper::testing
