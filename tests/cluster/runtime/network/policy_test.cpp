// Network policies at the edges: while pods start, while daemons are down, and against pods that cheat.
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netpacket/packet.h>

#include <bit>

#include "runtime/protocol/network_slot.h"
#include "tests/cluster/network_fixture.h"
#include "tests/cluster/runtime/network/prober.h"

namespace podkeeper::testing {
namespace {

// For the pods labelled app=NAME. `spec` is YAML, without its braces.
std::string policy(const std::string& name, const std::string& spec) {
  return fmt::format(
      "{{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: {0}}}, "
      "spec: {{podSelector: {{matchLabels: {{app: {0}}}}}, {1}}}}}\n",
      name, spec);
}

class Policies : public NetworkTest {
 protected:
  static constexpr const char* kOnlyFriends = "ingress: [{from: [{podSelector: {matchLabels: {app: friend}}}]}]";

  // Returns its address.
  std::string run_pod(const std::string& name, const std::string& host) {
    cluster->apply(client(name, host).yaml());
    node().await_ready(name);
    Prober::add_pod(node(), name);
    return node().field(name, "status.podIP");
  }

  Prober prober;
};

// The first thing that it does is to send its name to the outsider's port 1, which its policy forbids, and then to
// port 2.
class EagerPods : public Policies {
 protected:
  static PodBuilder eager(const std::string& name) {
    const std::string script = "for n in 1 2; do echo -n " + name + ":$n >/dev/udp/10.0.0.9/$n; done; exec sleep 1000";
    return placed(PodBuilder{name, {"bash", "-c", script}}.with("image", "busybox"), "a");
  }
  static std::string its_policy(const std::string& name) {
    return policy(name, "egress: [{ports: [{port: 2, protocol: UDP}]}]");
  }

  // It also fails while the file `broken` exists. The mount is in the test's own namespace.
  void slow_nft_down() {
    write_text(files / "slow", fmt::format("#!/bin/sh\ncd {}; sleep 0.2; test ! -e broken && exec ./nft \"$@\"\n",
                                           files.path().native()));
    shell("cd " + files.path().native() + "; chmod +x slow; cp $(which nft) nft; mount --bind slow $(which nft)");
  }
  void TearDown() override {
    if (path_exists(files / "slow")) shell("umount -l $(which nft)");
    Policies::TearDown();
  }

  std::vector<std::string> await_datagrams(std::size_t count) {
    std::vector<std::string> all;
    await("the datagrams", [&] {
      std::ranges::move(prober.take_datagrams(), std::back_inserter(all));
      return all.size() >= count;
    });
    return all;
  }
};

TEST_F(EagerPods, SendNothingBeforeTheirRulesEvenWithoutTheCoordinatorOrAfterAReboot) {
  for (const int port : {1, 2}) prober.listen("outside", port, SOCK_DGRAM);
  run_pod("first", "a");
  slow_nft_down();
  cluster->apply(its_policy("assigned") + "---\n" + eager("assigned").yaml());
  EXPECT_THAT(await_datagrams(1), ElementsAre("assigned:2"));

  cluster->apply(its_policy("declared"));
  await("the policy on the node",
        [&] { return read_file(node().state() / "policies.json").value_or("").find("declared") != std::string::npos; });
  cluster->kill_coordinator();
  write_text(files / "broken", "");
  node().write(eager("declared"));
  node().await_output({"describe", "pod", "declared"}, "the network policies cannot be put in place");
  node().await_output({"describe", "pod", "assigned"}, "NotEnforced");
  std::filesystem::remove(files / "broken");
  // Any change is tried at once.
  node().write(client("second", "a"));
  EXPECT_THAT(await_datagrams(1), ElementsAre("declared:2"));
  write_text(node().manifests() / "both.yaml", eager("beside").yaml() + "\n---\n" + its_policy("beside"));
  EXPECT_THAT(await_datagrams(1), ElementsAre("beside:2"));

  // All that a power cut takes from the network: every process, the devices and the rules.
  node().kill_agent();
  node().cgroup().kill();
  await("the processes to end", [&] { return node().shim_pids().empty(); });
  shell("nft flush ruleset; ip link del podkeeper0");
  node().start_agent();
  EXPECT_THAT(await_datagrams(3), UnorderedElementsAre("assigned:2", "declared:2", "beside:2"));
}

TEST_F(Policies, OfTheDirectoryOutlastAnAgentAndThenFollowTheApi) {
  const std::string db = run_pod("db", "a");
  run_pod("stranger", "a");
  prober.listen("db", 80, SOCK_DGRAM);
  const auto attempts = [&](bool is_allowed) {
    return std::vector<Prober::Attempt>{{"stranger", db, 80, is_allowed, SOCK_DGRAM}};
  };
  cluster->kill_coordinator();
  write_text(node().manifests() / "policy.yaml", policy("db", kOnlyFriends));
  ASSERT_THAT(prober.lasting_surprises(attempts(false)), IsEmpty());

  {
    const Process flood{
        {"sh", "-c", "exec " + on_host("stranger") + "bash -c 'while :; do echo >/dev/udp/" + db + "/80; done'"}};
    node().kill_agent();
    node().start_agent();
    node().run_pod(client("later", "a"));
  }
  EXPECT_THAT(prober.take_datagrams(), IsEmpty());

  cluster->start_coordinator();
  await_field("netpol/db", ".spec.policyTypes[*]", "Ingress");
  kubectl("delete netpol db");
  EXPECT_THAT(prober.lasting_surprises(attempts(true)), IsEmpty());
}

TEST_F(Policies, HoldForOpenConnectionsAndAfterAFlushAndLeaveNothingBehind) {
  const std::string db = run_pod("db", "b");
  run_pod("friend", "c");
  run_pod("stranger", "c");
  apply(client("bare", "b", "host").metadata("labels", "{app: db}").yaml());
  std::map<std::string, UniqueFd> flows;
  prober.listen("db", 80, SOCK_DGRAM);
  for (const char* name : {"friend", "stranger"})
    run_on_host(name, [&] { flows[name] = must(connect_to(db, 80, SOCK_DGRAM)); });
  const auto await_arrivals = [&](const std::vector<std::string>& wanted) {
    await("only " + join(wanted, " and "), [&] {
      std::vector<std::string> arrived;
      for (const char* name : {"stranger", "friend"}) ::send(flows[name].get(), name, std::strlen(name), 0);
      for (int look = 0; look < 10 && std::ranges::count(arrived, "friend") == 0; ++look) {
        std::this_thread::sleep_for(10ms);
        std::ranges::move(prober.take_datagrams(), std::back_inserter(arrived));
      }
      return arrived == wanted;
    });
  };
  await_arrivals({"stranger", "friend"});
  // An answer makes a flow an established one.
  for (const char* name : {"friend", "stranger"}) {
    sockaddr_in place{};
    socklen_t size = sizeof place;
    ::getsockname(flows[name].get(), reinterpret_cast<sockaddr*>(&place), &size);
    prober.answer(place);
    char byte = 0;
    ASSERT_EQ(::recv(flows[name].get(), &byte, 1, 0), 1);
  }
  const std::string rules = on_host("b") + "nft list ruleset | sort";
  const std::string without_policies = shell(rules);
  EXPECT_THAT(without_policies, AllOf(Not(HasSubstr("table bridge")), Not(HasSubstr("ingress"))));

  apply(policy("db", kOnlyFriends));
  await_arrivals({"friend"});
  EXPECT_THAT(kubectl("get netpol"), ContainsRegex("NAME +POD-SELECTOR +AGE\ndb +app=db "));
  EXPECT_THAT(kubectl("get events --field-selector involvedObject.kind=NetworkPolicy"),
              ContainsRegex("NotEnforced .* the pod bare: pods on the host's network"));

  node("b").kill_agent();
  await_arrivals({"friend"});
  // The tick of 10 s could not restore them both times.
  for (int flush = 0; flush < 2; ++flush) {
    shell(on_host("b") + "nft flush ruleset");
    await("the rules", [&] { return shell(rules).find("ingress-isolated") != std::string::npos; }, 8s);
  }

  node("b").start_agent();
  kubectl("delete netpol db");
  await_arrivals({"stranger", "friend"});
  await("the rules of before", [&] { return shell(rules) == without_policies; });
}

TEST_F(Policies, ThatCannotBeReadIsolateEveryPodUntilTheCoordinatorIsBack) {
  const std::string db = run_pod("db", "a");
  for (const char* name : {"friend", "stranger"}) run_pod(name, "a");
  prober.listen("db", 80);
  apply(policy("db", kOnlyFriends));
  await("the policy's file", [&] { return path_exists(node().state() / "policies.json"); });
  cluster->kill_coordinator();
  node().kill_agent();
  write_text(node().state() / "policies.json", "{");
  node().start_agent();
  EXPECT_THAT(prober.lasting_surprises({{"friend", db, 80, false}, {"stranger", db, 80, false}}), IsEmpty());

  cluster->start_coordinator();
  EXPECT_THAT(prober.lasting_surprises({{"friend", db, 80, true}, {"stranger", db, 80, false}}), IsEmpty());
}

TEST_F(Policies, HoldAtAHostPort) {
  apply(client("db", "b").with("ports", "[{containerPort: 80, hostPort: 8080}]").yaml());
  node().await_ready("db");
  Prober::add_pod(node(), "db");
  for (const char* name : {"friend", "stranger"}) run_pod(name, "b");
  prober.listen("db", 80);
  const auto attempts = [](bool is_open) {
    return std::vector<Prober::Attempt>{{"friend", "10.0.0.2", 8080, true},
                                        {"stranger", "10.0.0.2", 8080, is_open},
                                        {"outside", "10.0.0.2", 8080, is_open}};
  };
  ASSERT_THAT(prober.lasting_surprises(attempts(true)), IsEmpty());
  apply(policy("db", kOnlyFriends));
  EXPECT_THAT(prober.lasting_surprises(attempts(false)), IsEmpty());
}

TEST_F(Policies, GiveANewPodNothingOfADeadOnesAddress) {
  const std::string db = run_pod("db", "b");
  run_pod("first", "c");
  const std::string address = run_pod("friend", "c");
  prober.listen("db", 80);
  apply(policy("db", kOnlyFriends));
  ASSERT_THAT(prober.lasting_surprises({{"friend", db, 80, true}, {"first", db, 80, false}}), IsEmpty());

  // The database's node goes on believing that the address is a friend's. A new agent gives it out again at once.
  node("b").kill_agent();
  kubectl("delete pod friend");
  node("c").kill_agent();
  node("c").start_agent();
  ASSERT_EQ(run_pod("stranger", "c"), address);
  ASSERT_THAT(shell(on_host("b") + "nft list ruleset"), HasSubstr(address));
  EXPECT_THAT(prober.surprises({{"stranger", db, 80, false}, {"b", db, 80, true}}), IsEmpty());
}

// Without encryption, which leaves the most ways open.
class Cheats : public Policies {
 protected:
  std::string settings() override { return NetworkTest::settings() + "nodeNetworkEncryption: none\n"; }
};

std::string bytes_of(const auto& value) { return {reinterpret_cast<const char*>(&value), sizeof value}; }
std::uint32_t on_wire(const std::string& address) { return htonl(Ipv4::parse(address).value().bits); }

// A UDP datagram to port 80, with its IP header.
std::string forged_packet(const std::string& from, const std::string& to, const std::string& text) {
  const auto size = static_cast<std::uint16_t>(text.size() + 8);
  iphdr header{.ihl = 5,
               .version = 4,
               .tot_len = htons(size + 20),
               .ttl = 64,
               .protocol = IPPROTO_UDP,
               .saddr = on_wire(from),
               .daddr = on_wire(to)};
  std::uint32_t sum = 0;
  for (const std::uint16_t word : std::bit_cast<std::array<std::uint16_t, 10>>(header)) sum += word;
  header.check = 0xffff - sum % 0xffff;
  return bytes_of(header) + bytes_of(std::array<std::uint16_t, 4>{htons(999), htons(80), htons(size), 0}) + text;
}

// Each end is given by the IP address that its MAC address is made from.
std::string forged_frame(const std::string& from, const std::string& to, const std::string& packet) {
  const auto mac = [](const std::string& address) { return bytes_of(runtime::mac_for(Ipv4::parse(address).value())); };
  return mac(to) + mac(from) + bytes_of(htons(ETHERTYPE_IP)) + packet;
}

void send_bytes(const UniqueFd& socket, const std::string& bytes, const auto& place) {
  ::sendto(socket.get(), bytes.data(), bytes.size(), 0, reinterpret_cast<const sockaddr*>(&place), sizeof place);
}

void send_frame(const std::string& pod, const std::string& frame) {
  run_on_host(pod, [&] {
    send_bytes(UniqueFd{::socket(AF_PACKET, SOCK_RAW, 0)}, frame,
               sockaddr_ll{.sll_family = AF_PACKET, .sll_ifindex = static_cast<int>(::if_nametoindex("eth0"))});
  });
}

void send_packet(const std::string& host, const std::string& from, const std::string& to, const std::string& text) {
  run_on_host(host, [&] {
    send_bytes(UniqueFd{::socket(AF_INET, SOCK_RAW, IPPROTO_RAW)}, forged_packet(from, to, text),
               sockaddr_in{.sin_family = AF_INET, .sin_addr = {on_wire(to)}});
  });
}

void send_as_vxlan(const std::string& pod, const std::string& node, const std::string& frame) {
  run_on_host(pod, [&] {
    const std::string datagram = bytes_of(std::array<char, 8>{8, 0, 0, 0, 0, 0, 1, 0}) + frame;
    ::send(must(connect_to(node, runtime::kTunnelPort, SOCK_DGRAM)).get(), datagram.data(), datagram.size(), 0);
  });
}

TEST_F(Cheats, GetThroughOnlyWhileThereIsNoPolicy) {
  const std::string db = run_pod("db", "b");
  const std::string ally = run_pod("friend", "b");
  const std::string near = run_pod("near", "b");
  run_pod("far", "c");
  const std::string far_ally = run_pod("friend-2", "c");
  const std::string gateway = db.substr(0, db.rfind('.')) + ".1";
  prober.listen("db", 80, SOCK_DGRAM);
  // On a host with these settings, nothing else is in a cheat's way.
  shell(on_host("b") +
        "sh -c 'sysctl -qe net.bridge.bridge-nf-call-iptables=0; "
        "for file in /proc/sys/net/ipv4/conf/*/rp_filter; do echo 0 >$file; done'");
  shell(on_host("outside") + "ip route add " + db + " via 10.0.0.2");
  const auto arrivals = [&] {
    send_frame("near", forged_frame(near, db, forged_packet(near, db, "straight")));
    send_frame("near", forged_frame(near, gateway, forged_packet(ally, db, "as a neighbour")));
    send_packet("far", far_ally, db, "from afar");
    send_as_vxlan("far", "10.0.0.2", forged_frame("10.0.0.3", "10.0.0.2", forged_packet(far_ally, db, "wrapped")));
    send_packet("outside", far_ally, db, "from outside");
    send_packet("friend-2", far_ally, db, "honest");
    return prober.take_datagrams();
  };

  apply(policy("db", kOnlyFriends));
  ASSERT_THAT(prober.lasting_surprises({{"near", db, 80, false, SOCK_DGRAM}, {"friend-2", db, 80, true, SOCK_DGRAM}}),
              IsEmpty());
  await("the rules on c", [] { return run({"sh", "-c", on_host("c") + "nft list table bridge podkeeper"}).code == 0; });
  // It now has to use ARP, like a pod that release 0.1 has started.
  shell(on_host("friend-2") + "ip neigh flush nud all");
  // A bridge that learnt from this would send the database's frames to the cheat.
  send_frame("near", forged_frame(db, gateway, forged_packet(near, gateway, "")));
  std::vector<std::string> arrived;
  await("the honest ones", [&] {
    std::ranges::move(arrivals(), std::back_inserter(arrived));
    return arrived.size() >= 3;
  });
  EXPECT_THAT(arrived, Each("honest"));

  kubectl("delete netpol db");
  ASSERT_THAT(prober.lasting_surprises({{"near", db, 80, true, SOCK_DGRAM}, {"far", db, 80, true, SOCK_DGRAM}}),
              IsEmpty());
  await("every cheat", [&] {
    return Value(arrivals(), IsSupersetOf({"straight", "as a neighbour", "from afar", "wrapped", "from outside"}));
  });
}

}  // namespace
}  // namespace podkeeper::testing
