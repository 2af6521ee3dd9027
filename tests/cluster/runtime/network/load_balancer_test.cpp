// Services of the type LoadBalancer, as an outsider sees them.
#include "tests/cluster/network_fixture.h"
#include "tests/cluster/release.h"
#include "tests/cluster/runtime/network/prober.h"

namespace podkeeper::testing {
namespace {

class LoadBalancers : public NetworkTest {
 protected:
  std::string settings() override { return NetworkTest::settings() + "shutdownGracePeriod: 6s\n"; }

  static std::string balancer(const std::string& name, const std::string& spec = "ports: [{port: 80}]") {
    return service(name, "type: LoadBalancer, " + spec);
  }
  void await_addresses(const std::string& name, const std::string& addresses) {
    await_field("svc/" + name, ".status.loadBalancer.ingress[*].ip", addresses);
  }
  void await_event(const std::string& part) {
    await("the event " + part, [&] { return kubectl("get events").find(part) != std::string::npos; });
  }
  static std::string health_of(const std::string& address, int port = 10256, const char* path = "/healthz") {
    return fetch("outside", address, port, path);
  }

  Prober prober;
};

TEST_F(LoadBalancers, OpenTheirPortsOnEveryNodeAndLeaveThoseThatOthersHave) {
  const auto with_host_port = [](PodBuilder pod) {
    return pod.with("ports", "[{name: http, containerPort: 80, hostPort: 80}]");
  };
  std::optional<Prober> program{std::in_place};
  program->listen("b", 80);
  const Process on_loopback{{"dnsmasq", "-d", "-R", "-h", "-z", "-a", "127.0.0.1", "-p", "80"}};
  apply_all({placed(nginx_pod("web"), "a").yaml(), placed(nginx_pod("late"), "b").yaml(),
             placed(with_host_port(nginx_pod("direct")), "c").yaml()});
  await_ready("pods --all");
  EXPECT_THAT(health_of("10.0.0.1"), EndsWith("refused"));

  EXPECT_THAT(apply(balancer("web")), HasSubstr("created"));
  await_addresses("web", "10.0.0.1");
  await_event("On the node b, port 80/TCP is left to a program of the host");
  await_event("On the node c, port 80/TCP is left to the Pod default/direct");
  EXPECT_EQ(fetch("outside", "10.0.0.1", 80), "web");
  EXPECT_EQ(fetch("outside", "10.0.0.3", 80), "direct");
  EXPECT_THAT(shell(on_host("b") + "nft list map ip podkeeper ports"), Not(HasSubstr("to-host-6-80")));

  program.reset();
  kubectl("delete pod direct");
  apply(balancer("late"));
  await_event("Port 80/TCP is left to the Service default/web");
  await_addresses("web", "10.0.0.1 10.0.0.2 10.0.0.3");
  EXPECT_THAT(kubectl("get svc"), AllOf(ContainsRegex("web +LoadBalancer +[0-9.]+ +10.0.0.1,10.0.0.2,10.0.0.3 "),
                                        ContainsRegex("late +LoadBalancer +[0-9.]+ +<pending> ")));
  for (const char* host : {"outside", "a", "b"}) {
    for (const char* address : {"10.0.0.1", "10.0.0.2", "10.0.0.3"}) EXPECT_EQ(fetch(host, address, 80), "web");
  }
  EXPECT_EQ(inside("late", "curl -fsS -m 5 10.0.0.2 10.0.0.3"), "webweb");

  kubectl("delete svc web");
  await_addresses("late", "10.0.0.1 10.0.0.2 10.0.0.3");
  await("the next Service", [] { return fetch("outside", "10.0.0.3", 80) == "late"; });
  kubectl(R"(patch svc late -p '{"spec": {"type": "ClusterIP"}}')");
  await_addresses("late", "");
  for (const int port : {80, 10256})
    await("the port to close", [&] { return fetch("outside", "10.0.0.3", port).ends_with("refused"); });
}

TEST_F(LoadBalancers, LetInOnlyTheirSourceRangesAndKeepALocalClientsAddress) {
  const auto allowing = [](const std::string& range) {
    return balancer("web",
                    "externalTrafficPolicy: Local, ports: [{port: 80, nodePort: 30080}], "
                    "loadBalancerSourceRanges: ['" +
                        range + "']");
  };
  const auto attempts = [](bool for_outsider, bool for_node) {
    return std::vector<Prober::Attempt>{{"outside", "10.0.0.2", 80, for_outsider},
                                        {"outside", "10.0.0.2", 30080, for_outsider},
                                        {"c", "10.0.0.2", 80, for_node},
                                        {"outside", "10.0.0.3", 80, false}};
  };
  apply_all({placed(nginx_pod("web"), "b").yaml(), allowing("10.0.0.9/29")});
  await_addresses("web", "10.0.0.2");
  EXPECT_THAT(prober.lasting_surprises(attempts(true, false)), IsEmpty());
  EXPECT_EQ(fetch("outside", "10.0.0.2", 80, "/peer"), "10.0.0.9");
  const int health_port = std::stoi(field("svc/web", ".spec.healthCheckNodePort"));
  EXPECT_THAT(health_of("10.0.0.2", health_port), HasSubstr(R"("localEndpoints":1)"));
  EXPECT_THAT(health_of("10.0.0.3", health_port), HasSubstr("HTTP/1.1 503"));

  apply(allowing("10.0.0.0/29"));
  EXPECT_THAT(prober.lasting_surprises(attempts(false, true)), IsEmpty());
  apply(allowing("::/0"));
  EXPECT_THAT(prober.lasting_surprises(attempts(false, false)), IsEmpty());
  EXPECT_EQ(field("svc/web", ".spec.healthCheckNodePort"), std::to_string(health_port));
  apply(balancer("web", "externalTrafficPolicy: Cluster, ports: [{port: 80}]"));
  await_addresses("web", "10.0.0.1 10.0.0.2 10.0.0.3");
}

TEST_F(LoadBalancers, ANodeThatShutsDownFailsItsCheckWhileItStillServes) {
  apply_all({placed(nginx_pod("web"), "b").grace(1s).yaml(),
             balancer("web", "externalTrafficPolicy: Local, ports: [{port: 80}]")});
  await_addresses("web", "10.0.0.2");
  // A client that never asks holds up no other.
  const UniqueFd silent = must(connect_to("10.0.0.2", 10256, SOCK_STREAM));
  node("b").kill_agent();
  EXPECT_EQ(health_of("10.0.0.2"), R"({"nodeEligible":true})");
  node("b").start_agent();

  EXPECT_THAT(node("b").output({"shutdown", "plan"}), HasSubstr("so that load balancers can leave this node first"));
  Process shutdown{node("b").command({"shutdown", "start"})};
  await("the check to fail", [] { return health_of("10.0.0.2").find("HTTP/1.1 503") != std::string::npos; });
  await_addresses("web", "");
  EXPECT_EQ(fetch("outside", "10.0.0.2", 80), "web");
  EXPECT_THAT(health_of("10.0.0.2", 10256, "/livez"), StartsWith("{"));
  EXPECT_THAT(health_of("10.0.0.3"), StartsWith("{"));
  EXPECT_EQ(shutdown.wait(), 0);
  EXPECT_THAT(shutdown.out(), ContainsRegex("SIGTERM at [3-5]"));
}

class UpgradedBalancers : public WithRelease01<LoadBalancers> {
 protected:
  void start_cluster() override {
    cluster.emplace(settings());
    lay_out_hosts(*cluster);
    for (const char* name : {"a", "b"}) {
      node(name).program = release01_program();
      write_text(node(name).path("config.yaml"), settings() + "evictionHard: {}\n");
    }
    cluster->start_coordinator();
    for (const char* name : {"a", "b"}) cluster->start_node(name);
  }
};

TEST_F(UpgradedBalancers, StayNodePortsUntilTheyAreAnnotatedAndOldNodesAreNamed) {
  const auto write_file = [&](const std::string& more) {
    write_text(node().manifests() / "web.yaml", balancer("web", "ports: [{port: 80, nodePort: 30080}]" + more));
  };
  write_file("");
  apply(placed(nginx_pod("web"), "b").yaml());
  await("the node port", [] { return fetch("outside", "10.0.0.1", 30080) == "web"; });
  const int network = node().network_pid();
  node().kill_agent();
  cluster->kill_coordinator();
  // A package replaces its file, and it then gives way to the new program.
  ::kill(network, SIGKILL);
  node().program = built("podkeeper");
  cluster->start_coordinator();
  node().start_agent();

  await_event("NodePortsOnly");
  write_file(", sessionAffinity: ClientIP");
  await_field("svc/web", ".spec.sessionAffinity", "ClientIP");
  await("the new program", [] { return fetch("outside", "10.0.0.1", 30080) == "web"; });
  EXPECT_EQ(field("svc/web", ".metadata.annotations"), "");
  for (const int port : {80, 10256}) EXPECT_THAT(fetch("outside", "10.0.0.1", port), EndsWith("refused"));

  kubectl("annotate svc web podkeeper/load-balancer=true");
  await_addresses("web", "10.0.0.1");
  EXPECT_EQ(fetch("outside", "10.0.0.1", 80), "web");
  await_event("The release on the node b serves only node ports");
  apply("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: all}, spec: {podSelector: {}}}");
  await_event("the pod web: the release on the node b has no network policies");
}

}  // namespace
}  // namespace podkeeper::testing
