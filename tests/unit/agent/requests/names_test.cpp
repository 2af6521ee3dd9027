// A pod's name files, and the name server's answers to packets of every kind.
#include <random>

#include <gmock/gmock.h>

#include "agent/requests/pod_names.h"
#include "runtime/network/zone.h"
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
    network = {api::ClusterNetwork::of({}, ""), Ipv4Range::parse("10.244.4.0/22"), {}, true, {{.serves_names = true}}};
  }

  std::string file(const PodBuilder& written, const std::string& name) const {
    agent::Pod pod{.manifest = manifests::parse_manifests(written.yaml()).objects.at(0), .address = "10.244.4.2"};
    pod.derive_spec({});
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

std::string query_for(std::string_view name) {
  std::string query{"\x12\x34\1\0\0\1\0\0\0\0\0\0", 12};
  for (const std::string_view label : split(name, '.')) query.append(1, static_cast<char>(label.size())).append(label);
  return query.append("\0\0\1\0\1", 5);
}

int code_of(const std::string& reply) { return reply.at(3) & 0xf; }
int answers_in(const std::string& reply) { return static_cast<unsigned char>(reply.at(7)); }
bool is_truncated(const std::string& reply) { return (reply.at(2) & 2) != 0; }

runtime::Zone example_zone() {
  runtime::NetworkPlan plan{
      .domain = "cluster.local",
      .records = {{"loop.default.svc.cluster.local", "CNAME", "loop.default.svc.cluster.local."}}};
  for (int number = 1; number <= 200; ++number)
    plan.records.push_back({"many.default.svc.cluster.local", "A", "10.244.0." + std::to_string(number)});
  return runtime::Zone{plan};
}

TEST(Zone, ALongAnswerIsCutOverUdpAndWholeOverTcp) {
  const runtime::Zone zone = example_zone();
  const std::string datagram = zone.answer(query_for("many.default.svc.cluster.local"), false, nullptr).value();
  EXPECT_TRUE(is_truncated(datagram));
  EXPECT_LE(datagram.size(), 512);
  EXPECT_GT(answers_in(datagram), 10);
  EXPECT_EQ(answers_in(zone.answer(query_for("many.default.svc.cluster.local"), true, nullptr).value()), 200);
}

TEST(Zone, TellsANameThatIsAbsentFromOneThatIsEmptyOrCannotBeLookedUp) {
  const auto code_for = [zone = example_zone()](const char* name) {
    return code_of(zone.answer(query_for(name), false, [](const std::string&) { return ""; }).value());
  };
  EXPECT_EQ(code_for("default.svc.cluster.local"), 0);
  EXPECT_EQ(code_for("absent.default.svc.cluster.local"), 3);
  EXPECT_EQ(code_for("loop.default.svc.cluster.local"), 2);
  EXPECT_EQ(code_for("notcluster.local"), 2);
}

TEST(Zone, ADamagedQueryGetsNothingOrAReplyWithItsId) {
  const runtime::Zone zone = example_zone();
  std::minstd_rand random{1};
  int answered = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string query = query_for("many.default.svc.cluster.local");
    query[random() % query.size()] = static_cast<char>(random());
    if (random() % 4 == 0) query.resize(random() % query.size());
    const std::string reply = zone.answer(query, false, [](const std::string&) { return ""; }).value();
    answered += reply.empty() ? 0 : 1;
    ASSERT_TRUE(reply.empty() || reply.starts_with(query.substr(0, 2))) << round;
  }
  EXPECT_THAT(answered, AllOf(Gt(100), Lt(2900)));
}

}  // namespace
}  // namespace podkeeper::testing
