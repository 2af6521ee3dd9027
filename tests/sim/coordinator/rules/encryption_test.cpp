// When a cluster that began with VXLAN switches to WireGuard, and what its nodes are told.
#include "coordinator/rules/encryption.h"

#include <gmock/gmock.h>

#include "base/base64.h"
#include "coordinator/node_link/network_stream.h"
#include "coordinator/node_link/registration.h"
#include "tests/simulator/simulated_cluster.h"
#include "tests/support/web_server.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;
using api::Encryption;

class Switching : public Test {
 protected:
  // As the release without WireGuard left its nodes.
  void make_it_old() {
    const json::value unset{
        {"metadata",
         {{"annotations", {{api::kEncryptionReadyAnnotation, nullptr}, {api::kPublicKeyAnnotation, nullptr}}}}}};
    for (const coordinator::Node* node : cluster.registry().cluster().nodes()) cluster.writer().patch(*node, unset);
    cluster.advance(1s);
  }
  static std::string key(char letter) { return encode_base64(std::string(32, letter)); }
  void report(const std::string& node, const std::optional<std::string>& public_key, const char* ready = "True") {
    const json::value status = from_yaml("{addresses: [{type: InternalIP, address: 10.0.0." + std::to_string(node[0]) +
                                         "}], conditions: [{type: Ready, status: '" + ready + "'}]}");
    ASSERT_TRUE(take_report(cluster.writer(), node, {.status = status, .public_key = public_key}));
    cluster.advance(1s);
  }
  api::ClusterNetwork told(const std::string& node) {
    return coordinator::NetworkStream{node}.next(cluster.registry().view()).value().cluster_network.value();
  }

  SimulatedCluster cluster;
};

TEST_F(Switching, ANewClusterIsEncryptedAndAnOldReleaseGetsNoPeersInIt) {
  cluster.apply(service("web"));
  report("a", key('a'));
  report("b", "");
  report("c", std::nullopt);

  EXPECT_EQ(told("a").encryption, Encryption::kWireGuard);
  EXPECT_THAT(told("b").peers,
              ElementsAre(Field(&api::OtherNode::public_key, key('a')), Field(&api::OtherNode::public_key, "")));
  EXPECT_THAT(told("c").peers, IsEmpty());
  EXPECT_THAT(cluster.event_messages("NoTunnel"), Contains(HasSubstr("Upgrade it")));
}

TEST_F(Switching, ItWaitsUntilEveryNodeHasAKeyAndCanHearOfIt) {
  cluster.apply(service("web"));
  make_it_old();
  report("a", key('a'));
  report("b", key('b'), "Unknown");
  report("c", std::nullopt);
  EXPECT_THAT(told("c").peers, SizeIs(2));
  report("c", "");
  EXPECT_EQ(told("a").encryption, Encryption::kPending);
  report("c", key('c'));
  EXPECT_EQ(told("a").encryption, Encryption::kPending);

  report("b", key('b'));

  for (const char* node : {"a", "b", "c"}) EXPECT_EQ(told(node).encryption, Encryption::kWireGuard);
}

TEST_F(Switching, DeletingTheLastOldNodeEndsTheWaitAndNoLaterNodeBringsItBack) {
  cluster.apply(service("web"));
  make_it_old();
  for (const char* node : {"a", "b"}) report(node, key(node[0]));
  report("c", std::nullopt, "Unknown");
  cluster.remove("node/c");
  EXPECT_EQ(told("a").encryption, Encryption::kWireGuard);

  register_node(cluster.writer(), "d", "");
  for (const char* node : {"a", "b"}) {
    report(node, "", "Unknown");
    cluster.remove(std::string{"node/"} + node);
  }
  EXPECT_EQ(told("d").encryption, Encryption::kWireGuard);
}

TEST_F(Switching, WithNoTrafficYetItNeedsNoKeys) {
  make_it_old();
  for (const char* node : {"a", "b"}) report(node, "");
  EXPECT_EQ(told("a").encryption, Encryption::kPending);
  report("c", "");
  EXPECT_EQ(told("a").encryption, Encryption::kWireGuard);
}

TEST_F(Switching, ASilentNodeIsNoPeerOnceAnotherHasItsAddress) {
  cluster.apply(service("web"));
  report("a", key('a'));
  report("b", key('b'), "Unknown");
  const auto has_key = [](char letter) { return Contains(Field(&api::OtherNode::public_key, key(letter))); };
  EXPECT_THAT(told("a").peers, has_key('b'));

  register_node(cluster.writer(), "b2", "");
  report("b2", key('n'));

  EXPECT_THAT(told("a").peers, AllOf(has_key('n'), Not(has_key('b'))));
}

TEST_F(Switching, ANodeKeepsItsKeyUnlessItReportsAValidOneOfItsOwn) {
  cluster.apply(service("web"));
  for (const char* node : {"a", "b"}) report(node, key(node[0]));
  for (const std::string& other : {std::string{}, std::string{"short"}, key('b')}) {
    report("a", other);
    EXPECT_EQ(told("b").peers.at(0).public_key, key('a'));
  }
  EXPECT_THAT(cluster.event_messages("KeyRefused"), ElementsAre(HasSubstr("that of the node b")));
}

}  // namespace
}  // namespace podkeeper::testing
