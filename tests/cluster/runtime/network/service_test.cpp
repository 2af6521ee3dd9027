// Addresses and Services across three nodes.
#include <netinet/in.h>
#include <poll.h>

#include "base/ipv4.h"
#include "tests/cluster/network_fixture.h"

namespace podkeeper::testing {
namespace {

using Services = NetworkTest;

constexpr const char* kLinksAndRules = "sh -c 'ip -o link | cut -d: -f2; ip route; nft list ruleset'";

TEST_F(Services, ThreeReplicasShareOnePortOnOneNode) {
  apply_all(
      {nginx_pod("web").spec("nodeSelector", "{kubernetes.io/hostname: b}").in_set("ReplicaSet", 3), service("web")});
  await_endpoints(address_of("web"), 3);

  const std::string listing = field("pods", "range .items[*]}{.metadata.name} {.status.podIP} {end");
  const auto parts = words(listing);
  ASSERT_EQ(parts.size(), 6);
  for (std::size_t index = 0; index < parts.size(); index += 2) {
    for (const char* host : {"a", "b", "c"}) EXPECT_EQ(fetch(host, std::string{parts[index + 1]}, 80), parts[index]);
    EXPECT_THAT(kubectl("get endpoints web"), HasSubstr(std::string{parts[index + 1]} + ":80"));
  }
  EXPECT_THAT(kubectl("describe service web"), ContainsRegex("Endpoints: +10.244.[0-9.]+:80,10.244"));
  EXPECT_THAT(node().output({"describe", "svc", "web"}), ContainsRegex("Endpoints: 10.244.[0-9.]+:80, 10.244"));
  EXPECT_THAT(node().output({"get", "all", "-o", "wide"}), AllOf(HasSubstr("service/web"), HasSubstr(parts[1])));
  EXPECT_THAT(attempt("delete endpoints web").err, HasSubstr("read-only"));
}

TEST_F(Services, ConnectionsAreSpreadOrStickyByRulesThatHoldNoSet) {
  apply_all({nginx_pod("web").spec("nodeSelector", "{kubernetes.io/hostname: a}").in_set("ReplicaSet", 3),
             "{apiVersion: v1, kind: Service, metadata: {name: sticky}, spec: {selector: {app: web}, "
             "sessionAffinity: ClientIP, ports: [{port: 80}]}}",
             service("web")});
  await_endpoints(address_of("web"), 3);
  const auto shares = [&](const std::string& name) {
    const std::string address = address_of(name);
    std::map<std::string, int> counts;
    for (int count = 0; count < 900; ++count) ++counts[must(http_get(address, 80))];
    return counts;
  };

  // Each bound is seven standard deviations from a third.
  EXPECT_THAT(shares("web"), AllOf(SizeIs(3), Each(Pair(_, AllOf(Gt(200), Lt(400))))));
  EXPECT_THAT(shares("sticky"), SizeIs(1));
  // The kernel empties a rule's set while packets may still be in the rule.
  EXPECT_EQ(shell("nft list table ip podkeeper | grep '{' | grep -cvE '^\\s*(table|chain|map|set|elements) ' || true"),
            "0\n");
}

TEST_F(Services, PodsWithAndWithoutAnAddressReachEachOtherOnEveryNode) {
  // Named ports, which are 80 in one pod and 8080 in the other.
  apply_all({placed(nginx_pod("web-own"), "b").yaml(), host_server("web-host", "b").yaml(),
             service("web", "type: NodePort, ports: [{port: 80, targetPort: http, nodePort: 30080}]"),
             client("own-b", "b").yaml(), client("own-c", "c").yaml(), client("host-b", "b", "host").yaml(),
             client("host-c", "c", "host").yaml()});
  await_ready("pods --all");
  await_endpoints(address_of("web"), 2);

  for (const char* pod : {"own-b", "own-c", "host-b", "host-c", "web-own"}) {
    for (const char* place : {"web", "10.0.0.2:30080", "10.0.0.3:30080"}) {
      EXPECT_EQ(inside(pod, fmt::format("curl -fsS -m 5 -w '\\n' -H 'Connection: close' 'http://{}/?[1-40]' | sort -u",
                                        place)),
                "on-host\nweb-own")
          << pod << " to " << place;
    }
  }
  for (const char* address : {"10.0.0.1", "10.0.0.2", "10.0.0.3"})
    EXPECT_THAT(fetch("outside", address, 30080), AnyOf("on-host", "web-own"));
  EXPECT_EQ(
      inside("host-c", "curl -fsS -m 5 -w '\\n' -H 'Connection: close' 'http://127.0.0.1:30080/?[1-40]' | sort -u"),
      "on-host\nweb-own");
}

TEST_F(Services, APodSeesItsClientsOwnAddressWithOrWithoutBridgeNetfilter) {
  apply_all(
      {placed(nginx_pod("web"), "b").yaml(), service("web"), client("near", "b").yaml(), client("far", "c").yaml()});
  await_ready("pods --all");
  await_endpoints(address_of("web"), 1);
  for (const char* setting : {"0", "1"}) {
    shell(on_host("b") + "sysctl -eq net.bridge.bridge-nf-call-iptables=" + setting);
    for (const std::string pod : {"near", "far"})
      EXPECT_EQ(inside(pod, "curl -fsS -m 5 web/peer"), field("pod/" + pod, ".status.podIP"));
    EXPECT_EQ(inside("web", "curl -fsS -m 5 web"), "web");
  }
}

TEST_F(Services, APodIsReachedAtItsHostPortAndGoesOutAsItsNode) {
  Process outer{{"sh", "-c",
                 "exec " + on_host("outside") + "unshare -m sh -c 'mount -t tmpfs none /run; exec " +
                     (build_dir() / "servers/usr/sbin/nginx").native() + " -e stderr -g \"master_process off;\" -c " +
                     (files / "nginx.conf").native() + "'"}};
  apply(placed(nginx_pod("web").with("ports", "[{name: http, containerPort: 80, hostPort: 8080}]"), "b").yaml());
  await_ready("pod/web");

  await_inside("web", "curl -s 10.0.0.9/peer", "10.0.0.2");
  EXPECT_EQ(fetch("outside", "10.0.0.2", 8080, "/peer"), "10.0.0.9");
  EXPECT_EQ(fetch("b", "10.0.0.2", 8080), "web");
  EXPECT_EQ(fetch("b", "127.0.0.1", 8080), "web");
  EXPECT_EQ(inside("web", "curl -fsS -m 5 10.0.0.2:8080"), "web");
  EXPECT_THAT(fetch("outside", "10.0.0.3", 8080), HasSubstr("refused"));
}

TEST_F(Services, AUdpFlowFindsEachNewEndpointAndIsNotLostWhileThereIsNone) {
  const auto echo = [&](const std::string& name) {
    // dnsmasq answers any question with this pod's address.
    const PodBuilder pod{name, {"sh", "-c", "exec dnsmasq -d -R -h -p 5353 --address=/#/$(hostname -i)"}};
    apply(placed(PodBuilder{pod}.with("image", "busybox"), "b").yaml());
    await_ready("pod/" + name);
    const std::uint32_t bytes = htonl(Ipv4::parse(field("pod/" + name, ".status.podIP")).value().bits);
    return std::string{reinterpret_cast<const char*>(&bytes), sizeof bytes};
  };
  apply(service("echo", "ports: [{port: 53, targetPort: 5353, protocol: UDP}]"));
  const UniqueFd flow = must(connect_to(address_of("echo"), 53, SOCK_DGRAM));
  const auto ask = [&] {
    const std::string query{"\0\1\1\0\0\1\0\0\0\0\0\0\1x\0\0\1\0\1", 19};
    std::array<char, 512> reply{};
    ::send(flow.get(), query.data(), query.size(), 0);
    pollfd entry{flow.get(), POLLIN, 0};
    const ssize_t size = ::poll(&entry, 1, 200) == 1 ? ::recv(flow.get(), reply.data(), reply.size(), 0) : 0;
    return std::string{last_bytes({reply.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))}, 4)};
  };
  // Each wait is far shorter than the life of a flow, which asking prolongs anyway.
  for (const std::string name : {"echo-1", "echo-2"}) {
    await("no answer", [&] { return ask().empty(); });
    const std::string address = echo(name);
    await("the answer of " + name, [&] { return ask() == address; });
    kubectl("delete pod " + name);
  }
}

TEST_F(Services, AUdpNodePortOnLoopbackReachesAPodOnTheHostsNetwork) {
  const PodBuilder server{"echo", {"dnsmasq", "-d", "-R", "-h", "-p", "5353", "--address=/#/192.0.2.1"}};
  apply_all({placed(server, "a").yaml(),
             service("echo", "type: NodePort, ports: [{port: 53, targetPort: 5353, protocol: UDP, nodePort: 30053}]"),
             client("asker", "a", "host").yaml()});
  await_ready("pods --all");
  await_inside("asker", "dig +short +time=1 +tries=1 -p 30053 @127.0.0.1 x", "192.0.2.1");
}

TEST_F(Services, ANamedPortThatNoPodHasIsExplained) {
  apply_all({placed(nginx_pod("web"), "b").yaml(), service("web", "ports: [{port: 80, targetPort: htpp}]")});
  await("the event", [&] { return kubectl("describe svc web").find("TCP port named \"htpp\"") != std::string::npos; });
}

TEST_F(Services, APodWaitsOnANodeWhoseAddressIsGone) {
  apply(client("first", "b").yaml());
  await_ready("pod/first");
  shell("ip -n b addr del 10.0.0.2/24 dev eth0");
  await("the problem", [&] { return node("b").cli({"doctor"}).out.find("set nodeIP") != std::string::npos; });
  node("b").write(PodBuilder{"second", {"sleep", "1000"}}.with("image", "busybox"));
  await("the reason",
        [&] { return node("b").output({"describe", "pod", "second"}).find("set nodeIP") != std::string::npos; });
}

TEST_F(Services, OneWithNoEndpointRefusesAtOnceAndOneWithNoSelectorFollowsItsSlice) {
  apply_all({"{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {ports: [{port: 5432}]}}",
             placed(nginx_pod("web"), "b").yaml()});
  await_ready("pod/web");
  await("a refusal", [&] { return fetch("a", address_of("db"), 5432).ends_with("refused"); });

  apply(
      fmt::format("{{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {{name: mine, labels: "
                  "{{kubernetes.io/service-name: db}}}}, addressType: IPv4, ports: [{{port: 80}}], endpoints: "
                  "[{{addresses: [{}]}}]}}",
                  field("pod/web", ".status.podIP")));

  await_endpoints(address_of("db"), 1, 5432);
}

TEST_F(Services, AllOfItOutlastsTheAgentsAndTheCoordinatorAndAddressesStay) {
  apply_all({placed(nginx_pod("web"), "b").yaml(), service("web"), client("near", "a").yaml()});
  await_ready("pods --all");
  const std::string address = address_of("web");
  const std::string pod_address = field("pod/web", ".status.podIP");
  await_endpoints(address, 1);
  // An agent saves what it has been told in the background.
  const std::string key = field("node/b", ".metadata.annotations.podkeeper/wireguard-public-key");
  for (const std::string name : {"a", "b", "c"}) {
    await(name + " to save the network", [&] {
      const std::string saved = read_file(node(name).state() / "network.json").value_or("");
      return saved.find(pod_address) != std::string::npos && (name == "b" || saved.find(key) != std::string::npos);
    });
  }
  const Load load{{{"a", address, 80}, {"b", address, 80}, {"c", address, 80}}};

  cluster->kill_coordinator();
  for (const char* name : {"a", "b", "c"}) node(name).kill_agent();
  load.await_more();
  EXPECT_EQ(shell("dig +short @10.244.0.1 web.default.svc.cluster.local"), address + "\n");
  for (const char* name : {"a", "b", "c"}) node(name).start_agent();
  load.await_more();

  EXPECT_EQ(inside("near", "curl -fsS -m 5 web"), "web");
  EXPECT_EQ(node("b").field("web", "status.podIP"), pod_address);
  EXPECT_THAT(load.failures(), IsEmpty());
}

TEST_F(Services, TheHostsNetworkIsUntouchedBeforeAndAfterEvenIfEverythingCrashes) {
  const std::string before = shell(on_host("b") + kLinksAndRules);
  apply(client("plain", "b", "host").yaml());
  await_ready("pod/plain");
  EXPECT_EQ(shell(on_host("b") + kLinksAndRules), before);

  apply_all({placed(nginx_pod("web"), "b").yaml(), service("web")});
  await_endpoints(address_of("web"), 1);
  EXPECT_EQ(shell(on_host("b") + "nft list tables"), "table ip podkeeper\n");
  node("b").kill_agent();
  node("b").cgroup().kill();
  kubectl("delete service/web pod/web --force");
  node("b").start_agent();

  await("the network to go", [&] { return shell(on_host("b") + kLinksAndRules) == before; });
}

TEST_F(Services, WhatSomebodyElseRemovesIsPutBack) {
  apply_all({placed(nginx_pod("web"), "b").yaml(), service("web")});
  await_endpoints(address_of("web"), 1);
  shell(on_host("b") + "sh -ec 'nft flush ruleset; ip link del podkeeper0; ip link del podkeeper0-wg1'");
  shell(on_host("c") + "nft flush table ip podkeeper");
  await_endpoints(address_of("web"), 1);
}

TEST_F(Services, AnAddressOrANodePortIsGivenOnceAndKept) {
  kubectl("create service nodeport web --tcp=80");
  const std::string address = address_of("web");
  const std::string port = field("svc/web", ".spec.ports[0].nodePort");
  const auto refusal = [&](const std::string& yaml) {
    write_text(node().path("m.yaml"), yaml);
    return attempt("apply -f m.yaml").err;
  };
  EXPECT_THAT(refusal(service("other", "clusterIP: " + address + ", ports: [{port: 80}]")),
              HasSubstr("is taken by the Service default/web"));
  EXPECT_THAT(refusal(service("other", "type: NodePort, ports: [{port: 80, nodePort: " + port + "}]")),
              HasSubstr("is taken by the Service default/web"));
  EXPECT_THAT(refusal(service("other", "clusterIP: 10.1.1.1, ports: [{port: 80}]")),
              HasSubstr("not within serviceClusterIPRange, 10.96.0.0/16"));
  EXPECT_THAT(attempt("patch svc web -p '{\"spec\": {\"clusterIP\": \"10.96.0.7\"}}'").err, HasSubstr("immutable"));

  write_text(node().path("m.yaml"), service("web", "type: NodePort, ports: [{name: '80', port: 81}]"));
  kubectl("replace -f m.yaml");
  EXPECT_THAT(kubectl("get svc web"), ContainsRegex(address + " +<none> +81:" + port + "/TCP"));
  kubectl("patch svc web -p '{\"spec\": {\"type\": \"ClusterIP\"}}'");
  EXPECT_THAT(kubectl("get svc web"), ContainsRegex(address + " +<none> +81/TCP"));
}

}  // namespace
}  // namespace podkeeper::testing
