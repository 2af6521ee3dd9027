// Pods stop under load, and no request fails.
#include "tests/cluster/network_fixture.h"

namespace podkeeper::testing {
namespace {

class NoDrop : public NetworkTest, public WithParamInterface<int> {
 protected:
  // One pod at least is on `first_home`.
  void serve_under_load(const std::string& first_home = "b") {
    const std::string others = first_home == "a" ? "b c" : "a c";
    kubectl("cordon " + others);
    apply_all({nginx_pod("web").in_set("Deployment", 1),
               service("web", "type: NodePort, ports: [{port: 80, nodePort: 30080}]")});
    kubectl("rollout status deployment/web");
    kubectl("uncordon " + others);
    kubectl("scale deployment/web --replicas=" + std::to_string(GetParam()));
    const std::string address = address_of("web");
    await_endpoints(address, GetParam());
    load.emplace(std::vector<Load::Source>{
        {"a", address, 80}, {"b", address, 80}, {"c", address, 80}, {"outside", "10.0.0.3", 30080}});
    load->await_more();
  }

  void expect_no_failure(int replaced) {
    await("the new pods to be asked", [&] { return std::ssize(load->answers()) == GetParam() + replaced; });
    load->await_more();
    EXPECT_THAT(load->failures(), IsEmpty());
    load.reset();
  }

  int pods_on(const std::string& name) {
    return static_cast<int>(std::ranges::count(words(field("pods", ".items[*].spec.nodeName")), name));
  }

  std::optional<Load> load;
};

TEST_P(NoDrop, ThroughARollingUpdate) {
  serve_under_load();
  kubectl("set env deployment/web VERSION=2");
  kubectl("rollout status deployment/web");
  await("the old pods to go",
        [&] { return std::ssize(words(field("pods", ".items[*].metadata.name"))) == GetParam(); });
  expect_no_failure(GetParam());
}

TEST_P(NoDrop, ThroughADrain) {
  serve_under_load();
  const int replaced = pods_on("b");
  kubectl("drain b");
  expect_no_failure(replaced);
}

TEST_P(NoDrop, ThroughANodeShutdown) {
  serve_under_load();
  const int replaced = pods_on("b");
  node("b").output({"shutdown", "start"});
  expect_no_failure(replaced);
}

TEST_P(NoDrop, ThroughTheShutdownOfTheCoordinatorsMachine) {
  serve_under_load("a");
  const int replaced = pods_on("a");
  node("a").output({"shutdown", "start"});
  expect_no_failure(replaced);
}

INSTANTIATE_TEST_SUITE_P(Replicas, NoDrop, Values(1, 3), PrintToStringParamName());

class EndpointRemoval : public NetworkTest {
 protected:
  static PodBuilder hooked(const std::string& name) {
    return nginx_pod(name).pre_stop({"sh", "-c", "echo yes >/run/hooked; sleep 25"});
  }
  void await_hook() { await_inside("web-1", "cat /run/hooked", "yes"); }

  // The pod "web-1" is alone in the Service until the connection has been made.
  UniqueFd connect_to_first(const PodBuilder& first) {
    apply_all({placed(first, "b").yaml(), service("web")});
    await_endpoints(address_of("web"), 1);
    UniqueFd connection = must(connect_to(address_of("web"), 80, SOCK_STREAM));
    apply(placed(nginx_pod("web-2"), "c").yaml());
    await_endpoints(address_of("web"), 2);
    return connection;
  }
};

TEST_F(EndpointRemoval, TheHookComesOnlyOnceNoNodeSendsThePodANewConnection) {
  connect_to_first(hooked("web-1"));
  const std::string address = address_of("web");
  kubectl("delete pod web-1 --wait=false");
  await_hook();

  const Load load{{{"a", address, 80}, {"b", address, 80}, {"c", address, 80}}};
  load.await_more();

  EXPECT_THAT(load.answers(), ElementsAre(Key("web-2")));
  EXPECT_THAT(field("endpointslices -l kubernetes.io/service-name=web", ".items[0].endpoints[0].conditions"),
              R"({"ready":false,"serving":true,"terminating":true})");
}

TEST_F(EndpointRemoval, AnOpenConnectionCarriesOnThroughTheGracePeriod) {
  const UniqueFd connection = connect_to_first(hooked("web-1"));
  kubectl("delete pod web-1 --wait=false");
  // The idle connection holds the hook up for a second, and no longer.
  await_hook();

  must(write_all(connection.get(), "the request", "GET / HTTP/1.0\r\n\r\n"));

  EXPECT_EQ(must(read_http_body(connection.get())), "web-1");
}

TEST_F(EndpointRemoval, ARequestInFlightIsAnsweredBeforeTheSignal) {
  const UniqueFd connection = connect_to_first(nginx_pod("web-1"));
  must(write_all(connection.get(), "the request", "GET / HTTP/1.0\r\n"));
  const Path record = node("b").state() / "pods" / field("pod/web-1", ".metadata.uid") / "pod.json";
  must(cluster->send({.method = "DELETE", .path = "/api/v1/namespaces/default/pods/web-1"}));
  await("the wait for requests", [&] { return read_file(record).value_or("").find("Draining") != std::string::npos; });

  must(write_all(connection.get(), "the request", "\r\n"));

  EXPECT_EQ(must(read_http_body(connection.get())), "web-1");
}

TEST_F(EndpointRemoval, AFrozenNodeHoldsNoStopUpForLong) {
  connect_to_first(nginx_pod("web-1"));
  node("c").agent().signal(SIGSTOP);
  kubectl("delete pod web-1 --timeout=15s");
  EXPECT_THAT(node("b").agent_log(), HasSubstr("Not every node has confirmed"));
}

}  // namespace
}  // namespace podkeeper::testing
