// It takes too long for CI; see `./dev soak neighbours`.
#include "tests/guest/fixture.h"

namespace podkeeper::testing {
namespace {

class NeighbourTable : public GuestTest {
 protected:
  NeighbourTable() : GuestTest{{.release = "debian13", .machine = {"-m", "4096"}, .timeout = 10min}} {}
};

TEST_F(NeighbourTable, OfAStockKernelServesAThousandPods) {
  guest.write("/run/pod.yaml", PodBuilder{"pNUMBER", {"busybox", "httpd", "-f", "-h", "/srv"}}
                                   .metadata("annotations", "{podkeeper/network: pod}")
                                   .yaml());
  ASSERT_EQ(guest.sh("sysctl -n net.ipv4.neigh.default.gc_thresh3"), "1024\n");
  guest.sh(
      "echo served >/srv/index.html; echo 'maxPods: 1000' >>/etc/podkeeper/config.yaml; systemctl restart podkeeper");
  // All at once, as at a boot. The emulated processor makes every timeout count.
  guest.sh(R"(pod=$(</run/pod.yaml); for n in $(seq 1000); do echo "${pod//NUMBER/$n}"; echo ---; done >/run/pods.yaml
    mv /run/pods.yaml /etc/podkeeper/manifests)");
  // The emulator's speed depends on its host, so the limit is on each hundred, and catches only a standstill.
  for (int started = 100; started < 1000; started += 100)
    guest.await(fmt::format("sleep 5; [ $(pgrep -c busybox) -ge {} ]", started), 9min);
  guest.await("sleep 5; [ $(pgrep -c busybox) = 1000 ]", 9min);
  guest.await("[ $(podkeeper get pods | grep -c '1/1 *Running') = 1000 ]", 9min);

  guest.sh("podkeeper get pods -o wide | grep -o '10[.]244[.][0-9.]*' >/run/addresses");
  EXPECT_EQ(guest.sh("podkeeper exec p1 -- curl -sS -m 60 --fail-early $(cat /run/addresses) | grep -c served"),
            "1000\n");
  EXPECT_THAT(guest.sh("dmesg"), Not(HasSubstr("neighbor table overflow")));
  // The kernel's count of the times that it has had to force entries out, in hex.
  EXPECT_EQ(guest.sh("awk 'NR > 1 { print $11 }' /proc/net/stat/arp_cache"), "00000000\n");
}

}  // namespace
}  // namespace podkeeper::testing
