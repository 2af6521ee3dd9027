
#include <gmock/gmock.h>

#include "agent/requests/pod_names.h"
#include "tests/support/pod_builder.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

class NameFiles : public Test {
 protected:
  NameFiles() {
    node.name = "n";
    node.name_files = {"# ours\r\nnameserver 127.0.0.53\r\nsearch corp.example ; old\noptions edns0\n", "127.0.0.1 vm",
                       "passwd: files\nhosts: files resolve [!UNAVAIL=return] dns myhostname\n"};
    network = {.cluster_network = api::ClusterNetwork::of({}, ""),
               .range = Ipv4Range::parse("10.244.4.0/22"),
               .is_wanted = true,
               .status = {{.serves_names = true}}};
  }

  std::string file(const PodBuilder& written, const std::string& name) const {
    const agent::Pod pod{
        {.manifest = manifests::parse_manifests(written.yaml()).objects.at(0), .address = "10.244.4.2"}, {}};
    for (const runtime::FileOverride& file_override : file_overrides_for(pod, {node, {}, network})) {
      if (file_override.target == "/etc/" + name) return file_override.content;
    }
    return "the host's";
  }
  static PodBuilder on_host() { return {"app", {"run"}}; }
  static PodBuilder own() { return on_host().with("image", "nginx"); }

  agent::NodeFacts node;
  agent::NetworkView network;
};

TEST_F(NameFiles, FollowTheDnsPolicy) {
  const std::string search = "search default.svc.cluster.local svc.cluster.local cluster.local corp.example\n";
  const std::string with_spare = search + "nameserver 10.244.4.1\nnameserver 127.0.0.53\noptions ndots:5\n";
  EXPECT_EQ(file(own(), "resolv.conf"), search + "nameserver 10.244.4.1\noptions ndots:5\n");
  EXPECT_EQ(file(on_host(), "resolv.conf"), with_spare);
  EXPECT_EQ(file(own().spec("dnsPolicy", "Default"), "resolv.conf"),
            "search corp.example\nnameserver 10.244.4.1\noptions edns0\n");
  EXPECT_EQ(file(on_host().spec("dnsPolicy", "Default"), "resolv.conf"), "the host's");
  EXPECT_EQ(file(own().spec("hostNetwork", "true"), "resolv.conf"), node.name_files.resolv_conf);
  EXPECT_EQ(file(own().spec("hostNetwork", "true").spec("dnsPolicy", "ClusterFirstWithHostNet"), "resolv.conf"),
            with_spare);
  EXPECT_EQ(file(own().spec("dnsPolicy", "None").spec("dnsConfig", "{nameservers: [192.0.2.1]}"), "resolv.conf"),
            "nameserver 192.0.2.1\n");

  network.status.reset();
  EXPECT_EQ(file(on_host(), "resolv.conf"), "the host's");
}

TEST_F(NameFiles, AnOptionCannotAddALine) {
  EXPECT_THAT(
      file(own().spec("dnsConfig", R"({options: [{name: "rotate\nnameserver", value: " 192.0.2.1"}]})"), "resolv.conf"),
      Not(HasSubstr("192.0.2.1")));
}

TEST_F(NameFiles, SystemdResolvedIsPassedOver) {
  EXPECT_EQ(file(on_host(), "nsswitch.conf"), "passwd: files\nhosts: files dns myhostname\n");
  node.name_files.nsswitch = "hosts: files dns\n";
  EXPECT_EQ(file(on_host(), "nsswitch.conf"), "the host's");
}

TEST_F(NameFiles, AHostPodsAliasesAreAddedToTheHostsOwn) {
  EXPECT_EQ(file(on_host(), "hosts"), "the host's");
  EXPECT_EQ(file(on_host().spec("hostAliases", "[{ip: 192.0.2.1, hostnames: [a, b]}]"), "hosts"),
            "127.0.0.1 vm\n192.0.2.1\ta b\n");
}

}  // namespace
}  // namespace podkeeper::testing
