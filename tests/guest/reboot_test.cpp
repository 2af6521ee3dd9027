// `podkeeper reboot` with the real logind: on one machine, and on three that serve customers meanwhile.
#include <list>

#include "tests/fleet/shop.h"
#include "tests/fleet/stock_images.h"
#include "tests/guest/fixture.h"

namespace podkeeper::testing {
namespace {

using ::testing::IsEmpty;

using LoneMachine = GuestTest;

TEST_F(LoneMachine, RebootsInOrderUnlessAProgramBlocksShutdowns) {
  guest.write("/etc/podkeeper/manifests/db.yaml",
              Guest::pod("db").priority_class("system-cluster-critical").in_set("StatefulSet", 1));
  guest.run(Guest::pod("web"));
  guest.await("podkeeper status");
  guest.sh("systemd-run -q -u upgrade systemd-inhibit --what=shutdown --who=upgrade sleep infinity");
  guest.await("systemd-inhibit --list | grep -q '^upgrade'");

  EXPECT_THAT(guest.sh("! podkeeper reboot --all"), HasSubstr("inhibitor"));
  EXPECT_THAT(guest.journal().events_but_starts(), IsEmpty());

  guest.sh("systemctl stop upgrade; touch /run/reboot-required");
  guest.await("{ podkeeper status || :; } | grep -q 'due for a reboot'");
  guest.go_down_and_boot("stdbuf -oL podkeeper reboot --all --if-needed >/var/said");

  EXPECT_THAT(guest.sh("cat /var/said"), HasSubstr("default/db-0"));
  EXPECT_THAT(guest.journal().events_but_starts(), ElementsAre("web SIGTERM", "web exit", "db SIGTERM", "db exit"));
  guest.await("podkeeper reboot >/var/said");
  EXPECT_THAT(guest.sh("cat /var/said"), HasSubstr("1 node"));
  guest.await("podkeeper status");
}

// The test's own network is the customers' host, and the switch between vm1 to vm3.
class Fleet : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(enter_private_namespaces());
    shell(R"(ip netns attach outside $$; ip link add switch up type bridge; ip addr add 10.0.0.9/24 dev switch
      for n in 1 2 3; do ip tuntap add tap$n mode tap; ip link set tap$n up master switch; done)");
    pack_images();
    add_machine("listen: 10.0.0.1:7443");
    first().await("podkeeper token >/run/token");
    for (int count = 0; count < 2; ++count) add_machine("join: " + std::string{trim(first().sh("cat /run/token"))});
    first().await("test $(podkeeper get nodes | grep -cw Ready) = 3");
    write_text(files / "kubeconfig", first().sh("podkeeper kubeconfig"));
  }

  void TearDown() override {
    if (!HasFailure()) return;
    for (Guest& machine : machines) std::cerr << machine.sh("journalctl -n 300 -o short-precise -u 'podkeeper*'");
  }

  void pack_images() {
    RealCluster importer;
    StockImages images{importer};
    images.add_traefik();
    images.add_servers();
    shell("tar -cf " + (files / "images.tar").native() + " -C " + importer.first().state().native() + " images");
  }

  void add_machine(const std::string& setting) {
    const std::size_t number = machines.size() + 1;
    machines.emplace_back(Guest::Options{
        .machine = {"-m", "1024"},
        .nic = fmt::format("tap,ifname=tap{0},script=no,model=virtio-net-pci,mac=52:54:00:00:00:0{0}", number),
        .files = {files / "images.tar"},
        .install = fmt::format(R"(hostnamectl hostname vm{0}
          printf '[Match]\nDriver=virtio_net\n[Network]\nAddress=10.0.0.{0}/24\nGateway=10.0.0.9\nLinkLocalAddressing=no' \
            >/etc/systemd/network/eth.network
          systemctl enable --now systemd-networkd
          mkdir -m 700 /var/lib/podkeeper; tar -xf /root/images.tar -C /var/lib/podkeeper; rm /root/images.tar
          dpkg -i /root/podkeeper.deb
          echo '{1}' >>/etc/podkeeper/config.yaml; systemctl restart podkeeper)",
                               number, setting),
        .timeout = 15min});
  }

  Guest& first() { return machines.front(); }

  TempDir files{"/var/tmp"};
  std::list<Guest> machines;
};

TEST_F(Fleet, RebootsWithNoFailedRequestAndNoLostRow) {
  Shop shop{files / "kubeconfig"};
  shop.open(1s);
  std::cout << first().sh("podkeeper status; podkeeper reboot --all --move-volumes --dry-run") << std::flush;

  first().sh("systemd-run -q -u roll podkeeper reboot --all --move-volumes");
  for (Guest& machine : {std::ref(*++machines.begin()), std::ref(machines.back()), std::ref(first())})
    await("the next machine to reboot", [&] { return machine.boot_if_down(); }, 15min);
  first().await("podkeeper get nodes", 5min);
  std::cout << first().sh("podkeeper reboot");

  const Shop::Books books = shop.close();
  std::cout << books.acknowledged << " orders, the slowest in " << format_duration(books.longest_wait) << '\n';
  EXPECT_THAT(books.failures, IsEmpty());
  EXPECT_THAT(books.missing_rows, IsEmpty());
  first().await("podkeeper status");
}

}  // namespace
}  // namespace podkeeper::testing
