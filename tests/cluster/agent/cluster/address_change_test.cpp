#include "tests/cluster/network_fixture.h"

namespace podkeeper::testing {
namespace {

using AddressChange = NetworkTest;

TEST_F(AddressChange, TheNodeItsPodsAndItsServicesFollowWithoutARestart) {
  apply_all({placed(nginx_pod("web"), "b").yaml(), service("web"), client("plain", "b", "host").yaml()});
  await_ready("pods --all");
  await_endpoints(address_of("web"), 1);

  shell(on_host("b") +
        "sh -ec 'ip addr del 10.0.0.2/24 dev eth0; ip addr add 10.0.0.22/24 dev eth0;"
        "ip route add default via 10.0.0.9'");

  await_field("node/b", ".status.addresses[0].address", "10.0.0.22");
  await_field("pod/web", ".status.hostIP", "10.0.0.22");
  await_field("pod/plain", ".status.podIP", "10.0.0.22");
  await_endpoints(address_of("web"), 1);
  EXPECT_EQ(field("pod/web", ".status.containerStatuses[0].restartCount"), "0");
}

}  // namespace
}  // namespace podkeeper::testing
