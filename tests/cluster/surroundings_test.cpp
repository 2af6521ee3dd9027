// A coordinator among things that are wrong or change: its clock, its address, and members of etcd.
#include <fmt/core.h>

#include "tests/cluster/fixture.h"
#include "tests/support/real_etcd.h"

namespace podkeeper::testing {
namespace {

using Surroundings = MachineTest;

TEST_F(Surroundings, AClusterThatWasFoundedIn1970WorksOnceTheClockIsSet) {
  cluster.emplace("listen: 127.0.0.1:7443\n");
  {
    const Process early{node().command({"coordinator"}),
                        {"LD_PRELOAD=" + (build_dir() / "tests/libunset_clock.so").native()}};
    node().await_output({"get", "namespace", "default", "-o", "yaml"}, "1970-");
    cluster->start_node("b");
    cluster->apply(cluster->pod("early").yaml());
    node().await_event("early start");
  }

  cluster->start_coordinator();
  cluster->start_node("c");
  cluster->apply(cluster->pod("late").spec("nodeName", "b").yaml());

  node().await_event("late start");
}

TEST_F(Surroundings, ACoordinatorTellsOfTheAddressThatItHasNow) {
  const auto move_to = [](const char* address) {
    shell(fmt::format("ip addr flush dev public; ip addr add {}/24 dev public; ip route replace default dev public",
                      address));
  };
  shell("ip link add public up type veth peer other; ip link set other up");
  move_to("192.0.2.1");
  const RealEtcd etcd;
  start("", "listen: 0.0.0.0:7443\n" + etcd.setting());
  node().await_output({"get", "leases", "-n", "kube-system"}, "192.0.2.1:7443");

  move_to("192.0.2.2");

  EXPECT_THAT(node().output({"kubeconfig"}), HasSubstr("192.0.2.2:7443"));
  node().await_output({"get", "leases", "-n", "kube-system"}, "192.0.2.2:7443");
}

TEST_F(Surroundings, AMemberOfEtcdThatRefusesIsPassedOver) {
  const RealEtcd etcd;
  const TempDir folder;
  write_text(folder / "nginx.conf", R"(daemon off; master_process off; pid /run/nginx.pid; error_log stderr; events {}
    http {
      access_log off;
      client_body_temp_path /run; proxy_temp_path /run; fastcgi_temp_path /run; uwsgi_temp_path /run; scgi_temp_path /run;
      server { listen 127.0.0.1:429; return 429 '{"message":"too many requests"}'; }
      server { listen 127.0.0.1:400; return 400 '{"message":"bad request"}'; }
      server { listen 127.0.0.1:200; return 200 '{}'; }
    })");
  const Process proxy{{build_dir() / "servers/usr/sbin/nginx", "-e", "stderr", "-c", folder / "nginx.conf"}};
  await("nginx", [] { return run({"curl", "-s", "127.0.0.1:200"}).out == "{}"; });

  start("", "etcd: [http://127.0.0.1:429, http://127.0.0.1:400, http://127.0.0.1:200, " + etcd.urls() + "]\n");
  cluster->apply(config_map("app", "{}"));

  EXPECT_THAT(config_maps_on(node()), ElementsAre("app"));
  const Finished refused =
      node("b").cli({"backup", "--etcd", "http://127.0.0.1:429,http://127.0.0.1:400", folder / "backup"});
  EXPECT_THAT(refused, FieldsAre(1, "", HasSubstr("bad request")));
}

}  // namespace
}  // namespace podkeeper::testing
