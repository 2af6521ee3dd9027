// A cluster of the release that had only VXLAN.
#include "tests/cluster/network_fixture.h"
#include "tests/cluster/release.h"
#include "tests/cluster/runtime/network/capture.h"

namespace podkeeper::testing {
namespace {

class ClearCluster : public WithRelease01<NetworkTest> {
 protected:
  void prepare_machines() override {
    for (const char* name : {"a", "b", "c"}) {
      install(name, release01_program().parent_path());
      // Without the settings that RealNode adds, which that release does not know.
      write_text(node(name).path("config.yaml"), settings() + "evictionHard: {}\n");
    }
  }

  // As a package does it: the running programs keep their old files.
  void install(const std::string& name, const Path& programs) {
    const Path folder = node(name).path("bin");
    shell(
        fmt::format("rm -rf {0}; mkdir {0}; cp {1}/podkeeper {1}/podkeeper-* {0}", folder.native(), programs.native()));
    node(name).program = folder / "podkeeper";
  }
  void upgrade(const std::string& name) {
    install(name, build_dir() / "bin");
    node(name).agent().signal(SIGTERM);
    node(name).agent().wait();
    if (name == "a") {
      cluster->kill_coordinator();
      cluster->start_coordinator();
    }
    node(name).start_agent();
  }
};

TEST_F(ClearCluster, IsUpgradedUnderLoadAndEndsEncryptedWithNoRequestFailed) {
  shell("head -c 3M /dev/urandom >" + (files / "big").native());
  apply_all({placed(nginx_pod("web-1"), "a").yaml(), placed(nginx_pod("web-2"), "b").yaml(),
             host_server("web-3", "c").yaml(), client("asker", "c").yaml(),
             service("web", "type: NodePort, ports: [{port: 80, targetPort: http, nodePort: 30080}]")});
  await_ready("pods --all");
  const std::string address = address_of("web");
  await_endpoints(address, 3);
  const std::string starts = field("pods", ".items[*].status.containerStatuses[*].state");
  // Its segments have the size that suited VXLAN.
  const UniqueFd early = must(connect_to(field("pod/web-2", ".status.podIP"), 80, SOCK_STREAM));
  std::optional<Load> load{std::vector<Load::Source>{
      {"a", address, 80}, {"b", address, 80}, {"c", address, 80}, {"outside", "10.0.0.2", 30080}}};

  for (const char* name : {"a", "b"}) {
    upgrade(name);
    await_doctor(name, "not encrypted until every node can");
    load->await_more();
  }
  await_doctor("a", "it waits for c\n");
  EXPECT_TRUE([&] {
    Capture link{"b"};
    load->await_more();
    return link.holds("HTTP/1");
  }());
  upgrade("c");
  for (const char* name : {"a", "b", "c"}) await_doctor(name, "traffic between nodes is encrypted by ");
  load->await_more();

  Capture link{"c"};
  load->await_more();
  EXPECT_FALSE(link.holds("HTTP/1"));
  EXPECT_THAT(load->failures(), IsEmpty());
  EXPECT_THAT(load->answers(), SizeIs(3));
  load.reset();
  must(write_all(early.get(), "the request", "GET /big HTTP/1.0\r\n\r\n"));
  EXPECT_TRUE(must(read_http_body(early.get())) == must(read_file(files / "big")));
  inside("asker",
         "curl -fsS -m 20 " + field("pod/web-2", ".status.podIP") + "/big | cmp - " + (files / "big").native());
  EXPECT_EQ(field("pods", ".items[*].status.containerStatuses[*].state"), starts);
}

}  // namespace
}  // namespace podkeeper::testing
