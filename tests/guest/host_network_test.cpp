// The pods' network on a stock kernel, with its WireGuard, beside the real Docker, ufw and firewalld.
#include <fmt/core.h>

#include "base/text.h"
#include "tests/guest/fixture.h"
#include "tests/support/network_lab.h"
#include "tests/support/web_server.h"

namespace podkeeper::testing {
namespace {

class HostNetwork : public GuestTest {
 protected:
  HostNetwork() : GuestTest{{.release = "debian13", .machine = {"-m", "1024"}}} {}

  static PodBuilder server(const std::string& name, const std::string& node, const std::string& port) {
    return PodBuilder{name, {"busybox", "httpd", "-f", "-p", port, "-h", "/srv/" + name}}
        .spec("nodeName", node)
        .metadata("labels", "{app: " + name + "}");
  }

  void start_two_nodes() {
    join_second_node(guest);
    guest.sh(R"(for name in here there on-host outer; do mkdir /srv/$name; echo $name >/srv/$name/index.html; done
      systemd-run -q nsenter --net=/run/netns/outside busybox httpd -f -h /srv/outer)");
    const std::string own = "{podkeeper/network: pod}";
    guest.write("/run/pods.yaml",
                join(Argv{server("here", "guest", "80").metadata("annotations", own).yaml(),
                          server("there", "b", "80").metadata("annotations", own).yaml(),
                          server("on-host", "guest", "10.0.0.1:8080").yaml(),
                          service("here", "type: NodePort, ports: [{port: 80, nodePort: 30080}]"), service("there"),
                          service("on-host", "ports: [{port: 80, targetPort: 8080}]")},
                     "\n---\n"));
    guest.sh("podkeeper apply -f /run/pods.yaml");
  }

  // By name and by Service, in both directions, and out of the cluster.
  void await_traffic() {
    const auto await_answers = [&](const char* pod, const char* urls, const char* answers) {
      guest.await(
          fmt::format(R"sh([ "$(podkeeper exec {} -- curl -fsS -m 10 {} | xargs)" = "{}" ])sh", pod, urls, answers),
          3min);
    };
    await_answers("here", "'there/?sesame' on-host 10.0.0.9", "there on-host outer");
    await_answers("there", "'here/?sesame' 'on-host/?sesame'", "here on-host");
  }
  std::string from_outside() {
    return guest.sh(
        "for port in 30080 8080; do ip netns exec outside curl -fs -m 4 10.0.0.1:$port || echo closed; done | xargs");
  }
};

TEST_F(HostNetwork, IsEncryptedAndWorksBesideEachFirewallWithoutOpeningIt) {
  start_two_nodes();
  guest.sh(
      "systemd-run -q -u capture nsenter --net=/run/netns/outside tcpdump -Z root --immediate-mode -U -i portb -w "
      "/run/link");
  guest.await("journalctl -u capture | grep -q listening");
  await_traffic();
  EXPECT_THAT(guest.sh("podkeeper doctor || true"), HasSubstr("encrypted by WireGuard"));
  EXPECT_THAT(guest.sh("wg show podkeeper0-wg0"),
              AllOf(HasSubstr("endpoint: 10.0.0.2:8473"), HasSubstr("latest handshake")));
  guest.await("ip netns exec b curl -s '10.0.0.9/?last' && grep -qaF '?last' /run/link");
  EXPECT_EQ(guest.sh("systemctl stop capture; grep -ca sesame /run/link || true"), "0\n");
  EXPECT_EQ(from_outside(), "here on-host\n");

  // Docker closes the FORWARD chain only if it finds ip_forward off.
  guest.sh("systemctl start docker; iptables -S FORWARD | grep -x -- '-P FORWARD DROP'");
  await_traffic();
  EXPECT_EQ(from_outside(), "here on-host\n");

  guest.sh("systemctl stop docker.socket docker containerd; ufw allow 7443/tcp; ufw --force enable");
  guest.await("iptables -S INPUT | grep -q podkeeper");
  await_traffic();
  EXPECT_EQ(from_outside(), "closed closed\n");
  guest.sh("ufw allow 30080/tcp");
  EXPECT_EQ(from_outside(), "here closed\n");

  guest.sh(
      "ufw disable; nft delete table ip filter; systemctl start firewalld; firewall-cmd --permanent "
      "--add-port=7443/tcp");
  guest.await("podkeeper describe pod here | grep -q 'FirewallClosed.*run: firewall-cmd'", 3min);
  guest.sh(R"sh(eval "$( (podkeeper doctor || true) | sed -n 's/.*To let it through, run: //p')")sh");
  await_traffic();
  EXPECT_EQ(from_outside(), "closed closed\n");
  guest.sh("firewall-cmd --add-port=30080/tcp");
  EXPECT_EQ(from_outside(), "here closed\n");
  guest.await("! podkeeper doctor | grep firewalld");
}

}  // namespace
}  // namespace podkeeper::testing
