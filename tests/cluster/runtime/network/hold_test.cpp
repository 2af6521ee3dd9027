// Connections wait for a Service's next pod, but only if one is planned, and never for long.
#include <sys/socket.h>

#include <csignal>

#include "tests/cluster/network_fixture.h"

namespace podkeeper::testing {
namespace {

class ConnectionHold : public NetworkTest {
 protected:
  // The one pod is on b.
  void serve(const std::string& set) {
    kubectl("cordon a c");
    apply_all({set, service("web", "type: NodePort, ports: [{port: 80, nodePort: 30080}]")});
    address = address_of("web");
    await_endpoints(address, 1);
    kubectl("uncordon a c");
  }
  Load load_from_everywhere() const {
    return Load{{{"a", address, 80}, {"b", address, 80}, {"c", address, 80}, {"outside", "10.0.0.3", 30080}}};
  }
  // The pod is ready when it is asked, which is at least a second after the old one has stopped.
  static PodBuilder slow_server() {
    return nginx_pod("web").with("readinessProbe", "{tcpSocket: {port: 80}, initialDelaySeconds: 1, periodSeconds: 1}");
  }
  bool is_refused() const {
    const auto connection = connect_to(address, 80, SOCK_STREAM);
    return !connection && connection.error().is_errno(ECONNREFUSED);
  }

  std::string address;
};

TEST_F(ConnectionHold, NoRequestFailsWhileTheOnlyPodOfAStatefulSetIsReplacedOrHandedOver) {
  serve(slow_server().in_set("StatefulSet", 1));
  const Load load = load_from_everywhere();
  load.await_more();

  kubectl("cordon a c");
  kubectl("rollout restart statefulset/web");
  kubectl("rollout status statefulset/web");
  load.await_more();
  kubectl("uncordon a c");
  node("b").output({"shutdown", "start"});
  await_ready("pod/web-0");
  load.await_more();

  EXPECT_NE(field("pod/web-0", ".spec.nodeName"), "b");
  EXPECT_THAT(load.failures(), IsEmpty());
  await("the hold to be lifted", [] { return shell("nft list ruleset").find("held-until") == std::string::npos; });
}

TEST_F(ConnectionHold, NoRequestFailsWhileADeploymentIsRecreated) {
  serve(slow_server().in_set("Deployment", 1));
  kubectl(R"(patch deployment/web -p '{"spec": {"strategy": {"type": "Recreate"}}}')");
  const Load load = load_from_everywhere();
  load.await_more();

  kubectl("set env deployment/web VERSION=2");
  await("the new pod to answer", [&] { return load.answers().size() == 2; });

  EXPECT_THAT(load.failures(), IsEmpty());
}

TEST_F(ConnectionHold, WithNoSuccessorConnectionsAreRefusedAtOnce) {
  serve(slow_server().in_set("StatefulSet", 1));
  kubectl("scale statefulset/web --replicas=0");
  kubectl("wait --for=delete pod/web-0");
  EXPECT_TRUE(is_refused());
}

TEST_F(ConnectionHold, TheKernelEndsTheWaitWhenNoProgramOfOursIsLeft) {
  serve(slow_server().in_set("StatefulSet", 1));
  kubectl("cordon a b c");
  kubectl("delete pod web-0");
  ASSERT_FALSE(is_refused());

  const int network = node().network_pid();
  node().kill_agent();
  cluster->kill_coordinator();
  ::kill(network, SIGKILL);

  await("connections to be refused", [&] { return is_refused(); }, 40s);
  EXPECT_THAT(shell("nft list ruleset"), HasSubstr("held-until"));
}

}  // namespace
}  // namespace podkeeper::testing
