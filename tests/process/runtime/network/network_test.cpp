// Pods with an address of their own, on a node with no coordinator.
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class Network : public NodeTest {
 protected:
  static PodBuilder sleeper(const std::string& name) {
    return PodBuilder{name, {"sleep", "1000"}}.metadata("annotations", "{podkeeper/network: pod}");
  }
  std::string inside(const std::string& pod, const std::string& script) const {
    return node->output({"exec", pod, "--", "sh", "-ec", script});
  }
  static std::string devices() { return shell("ip -o link | cut -d' ' -f2 | cut -d@ -f1 | tr -d : | xargs"); }
};

TEST_F(Network, APodHasItsOwnAddressNameAndFiles) {
  node->start_agent();
  node->run_pod(sleeper("a")
                    .spec("hostname", "alpha")
                    .spec("hostAliases", "[{ip: 192.0.2.1, hostnames: [one, uno]}]")
                    .spec("dnsConfig", "{searches: [x.example], options: [{name: ndots, value: '2'}]}")
                    .with("env", "[{name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]"));

  EXPECT_EQ(node->field("a", "status.podIP"), "10.244.0.2");
  EXPECT_EQ(inside("a", "echo $IP $HOSTNAME $(hostname) $(cat /etc/hostname) $(hostname -i); ip -br -4 addr | wc -l"),
            "10.244.0.2 alpha alpha alpha 10.244.0.2\n2\n");
  EXPECT_THAT(inside("a", "getent hosts uno"), HasSubstr("192.0.2.1"));
  EXPECT_THAT(inside("a", "cat /etc/resolv.conf"),
              AllOf(HasSubstr("search default.svc.cluster.local svc.cluster.local cluster.local"),
                    HasSubstr("x.example\nnameserver 10.244.0.1\noptions ndots:2\n")));
}

TEST_F(Network, AProbeGoesToThePodAndNotToTheHostsPort) {
  node->start_agent();
  node->run_pod(PodBuilder{"host", {"dnsmasq", "-d", "-R", "-z", "-a", "127.0.0.1", "-p", "8080"}}.with(
      "readinessProbe", "{tcpSocket: {port: 8080}, periodSeconds: 1}"));
  node->await_ready("host");
  node->run_pod(sleeper("a").with("readinessProbe", "{tcpSocket: {port: 8080}, periodSeconds: 1}"));
  node->await_output({"describe", "pod", "a"}, "10.244.0.2:8080: Connection refused");
}

TEST_F(Network, ARangeThatClashesWithARouteIsNamedAndAnotherCanBeSet) {
  shell("ip link add lan up type bridge; ip addr add 10.244.9.1/24 dev lan");
  node->start_agent();
  node->write(sleeper("a"));
  const std::string clash =
      "the setting clusterCIDR, 10.244.0.0/16, clashes with this host's route to 10.244.9.0/24 on lan";
  node->await_output({"describe", "pod", "a"}, clash);
  EXPECT_THAT(node->cli({"doctor"}).out, HasSubstr(clash));
  EXPECT_EQ(devices() + shell("nft list tables"), "lo lan\n");

  node->kill_agent();
  node->configure("clusterCIDR: 172.30.0.0/16");
  node->start_agent();

  node->await_status("a", "Running");
  EXPECT_EQ(inside("a", "hostname -i"), "172.30.0.2\n");
}

TEST_F(Network, APodIsStoppedProperlyAndStartedAnewWhenTheRangeChanges) {
  node->start_agent();
  node->run_pod(node->pod("a").metadata("annotations", "{podkeeper/network: pod}").restart("Never"));

  node->kill_agent();
  node->configure("clusterCIDR: 172.30.0.0/16");
  node->start_agent();

  node->await_event("a start", 2);
  EXPECT_THAT(node->journal().events(), ElementsAre("a start", "a SIGTERM", "a exit", "a start"));
  EXPECT_EQ(inside("a", "hostname -i; dig +short +time=5 SOA absent.cluster.local"), "172.30.0.2\n");
}

TEST_F(Network, AFullRangeKeepsAPodWaitingUntilAnAddressIsFree) {
  node->configure("nodeCIDRMaskSize: 29");
  node->start_agent();
  for (const char* name : {"a", "b", "c", "d", "e"}) node->run_pod(sleeper(name));
  node->write(sleeper("f"));
  node->await_output({"describe", "pod", "f"}, "every address of 10.244.0.0/29 is taken");

  node->remove("c");

  node->await_status("f", "Running");
  EXPECT_EQ(inside("f", "hostname -i; dig +short +time=5 SOA absent.cluster.local"), "10.244.0.4\n");
}

TEST_F(Network, APodKeepsItsAddressWhenItsShimAndTheNetworksProgramAreKilled) {
  node->start_agent();
  node->run_pod(sleeper("a"));

  for (const int pid : node->shim_pids()) ::kill(pid, SIGKILL);

  node->await_field("a", "status.containerStatuses.0.restartCount", "1");
  node->await_status("a", "Running");
  EXPECT_EQ(inside("a", "hostname -i; dig +short +time=5 SOA absent.cluster.local"), "10.244.0.2\n");
  EXPECT_EQ(devices(), "lo podkeeper0 pk0af40002\n");
}

TEST_F(Network, DoctorDoesNotCallItUpBeforeItHasReported) {
  node->start_agent();
  node->run_pod(sleeper("a"));
  const int daemon = node->network_pid();
  ::kill(daemon, SIGSTOP);
  node->kill_agent();
  node->start_agent();

  EXPECT_THAT(node->cli({"doctor"}).out, Not(HasSubstr("the network is up")));

  ::kill(daemon, SIGCONT);
  node->await_output({"doctor"}, "the network is up");
}

TEST_F(Network, APodWhoseDeviceIsMadeLateStartsOnThatOneAndAsksForNoOther) {
  node->start_agent();
  node->run_pod(sleeper("a"));
  const int daemon = node->network_pid();
  ::kill(daemon, SIGSTOP);
  node->write(sleeper("b"));
  node->await_output({"describe", "pod", "b"}, "podkeeper-network has not answered");

  ::kill(daemon, SIGCONT);

  node->await_status("b", "Running");
  // The kernel numbers the devices: lo, the bridge, and the pods'.
  EXPECT_THAT(shell("ip -o link show pk0af40003"), ::testing::StartsWith("4: "));
}

TEST_F(Network, RunLeavesNoDeviceRuleOrProcess) {
  node->write(sleeper("a"));
  node->start_foreground(node->manifests());
  node->await_status("a", "Running");

  node->agent().signal(SIGINT);

  EXPECT_EQ(node->agent().wait(), 0);
  EXPECT_EQ(shell("nft list ruleset; ip route"), "");
  await("the pod's device to go", [] { return devices() == "lo\n"; });
  await_nothing_left();
}

// The kernel's limit on the other entries is for all namespaces together, and two for each of 512 pods would reach it.
// `./dev soak neighbours` runs this with 1,000 pods.
TEST_F(Network, PodsTakeOnlyPermanentEntriesOfTheNeighbourTableAndGiveThemBack) {
  node->start_agent();
  for (const char* name : {"p0", "p1", "p2"}) node->run_pod(sleeper(name));
  const std::string states = "ip -4 neigh show nud all | awk '$NF != \"NOARP\" { print $NF }' | uniq -c | xargs";

  // A refusal shows that the pod has answered.
  EXPECT_EQ(inside("p0", "curl -sv -m 20 '10.244.0.[2-4]' 2>&1 | grep -c 'failed: Connection refused'"), "3\n");
  for (const char* pod : {"p0", "p1"}) EXPECT_EQ(inside(pod, states), "1 PERMANENT\n");
  EXPECT_EQ(shell(states), "3 PERMANENT\n");

  node->remove("p1");
  await("the entry to go", [&] { return shell(states) == "2 PERMANENT\n"; });
}

TEST_F(Network, DoctorSaysWhatIsUntestedUnderSelinux) {
  node->start_agent();
  const auto doctor = [&](const char* enforces) {
    Argv argv{"unshare", "-m", "sh", "-c",
              std::string{"mount -t tmpfs none /sys/fs; mkdir /sys/fs/selinux; printf "} + enforces +
                  R"( >/sys/fs/selinux/enforce; exec "$0" "$@")"};
    for (const std::string& word : node->command({"doctor"})) argv.push_back(word);
    return run(argv).out;
  };
  EXPECT_THAT(doctor("1"), HasSubstr("SELinux is enforcing, and podkeeper is untested under it"));
  EXPECT_THAT(doctor("0"), AllOf(HasSubstr("the agent is running"), Not(HasSubstr("SELinux"))));
}

}  // namespace
}  // namespace podkeeper::testing
