// Three coordinators on three members of etcd.
#include <mutex>
#include <thread>

#include <fmt/core.h>

#include "tests/cluster/fixture.h"
#include "tests/support/etcd_cluster.h"

namespace podkeeper::testing {
namespace {

api::Request creation_of(const std::string& name) {
  return api::json_request("POST", kConfigMaps, from_yaml(config_map(name, "{}")));
}

// Creates one object after another at each coordinator, and notes those that were acknowledged.
class Writers {
 public:
  explicit Writers(RealCluster& cluster) {
    for (const std::string machine : EtcdCluster::kMachines) {
      threads_.emplace_back([this, machine, socket = cluster[machine].state() / "coordinator.sock"](
                                const std::stop_token& stop) { write(machine, socket, stop); });
    }
  }

  std::vector<std::string> acknowledged() const {
    const std::scoped_lock lock{mutex_};
    return acknowledged_;
  }
  void await_more_at(const std::string& machine) const {
    const auto count = [&] {
      return std::ranges::count(acknowledged(), machine.front(), [](auto& name) { return name[0]; });
    };
    await("writes at " + machine, [&, before = count()] { return count() > before + 5; });
  }

 private:
  void write(const std::string& machine, const Path& socket, const std::stop_token& stop) {
    // The pause leaves the processors to the cluster.
    for (int number = 0; !stop.stop_requested(); std::this_thread::sleep_for(30ms)) {
      const std::string name = machine + std::to_string(++number);
      if (!api::document_of(request_at({socket}, creation_of(name), 5s))) continue;
      const std::scoped_lock lock{mutex_};
      acknowledged_.push_back(name);
    }
  }

  mutable std::mutex mutex_;
  std::vector<std::string> acknowledged_;
  std::vector<std::jthread> threads_;
};

class HighAvailability : public MachineTest {
 protected:
  void SetUp() override {
    MachineTest::SetUp();
    if (!IsSkipped()) lab.emplace();
  }
  void TearDown() override {
    if (lab && HasFailure()) std::cerr << lab->logs();
  }

  RealNode& on(const std::string& machine) { return (**lab)[machine]; }
  // a and b need no token, c has joined and runs a coordinator too, and d only knows a's address from its token.
  void start_nodes() {
    for (const char* name : {"a", "b"}) on(name).start_agent();
    for (const char* name : {"c", "d"}) (*lab)->start_node(name);
    await("four nodes", [&] { return split(on("a").output({"get", "nodes"}), '\n').size() == 6; });
  }
  json::value items(const std::string& path, const std::string& machine) {
    return api::document_of((*lab)->send({.path = path}, machine)).value_or({{"items", json::array{}}}).at("items");
  }
  int starts_of(const std::string& prefix) {
    return std::ranges::count_if((*lab)->journal().events(), [&](const std::string& event) {
      return event.starts_with(prefix) && event.ends_with(" start");
    });
  }
  void await_renewals(const std::string& machine) {
    const WallTime since = wall_now();
    await("every node to renew its lease", [&] {
      const json::value leases = items("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases", machine);
      return std::ranges::count_if(JsonView{leases}.items(), [&](JsonView lease) {
               return parse_rfc3339(lease["spec"]["renewTime"].text()) > since;
             }) == 4;
    });
  }

  std::optional<EtcdCluster> lab;
};

class OneOfEach : public HighAvailability, public WithParamInterface<std::tuple<std::string, std::string>> {
 protected:
  void strike(Process& process, const std::string& address, bool is_on) {
    const std::string& fault = std::get<0>(GetParam());
    if (fault == "Cut") return EtcdCluster::set_cut(address, is_on);
    if (fault == "Frozen") return process.signal(is_on ? SIGSTOP : SIGCONT);
    if (is_on) process.signal(SIGKILL);
  }
  void await_rollout(int version, const std::string& machine) {
    await(
        "the rollout",
        [&] {
          const json::value all = items("/apis/apps/v1/deployments", machine);
          const JsonView status = at_path(all, "0.status");
          return status["observedGeneration"].integer() == version && status["updatedReplicas"].integer() == kRolling &&
                 status["replicas"].integer() == kRolling && status["readyReplicas"].integer() == kRolling;
        },
        60s);
  }
  void roll(int version) {
    (*lab)->apply((*lab)
                      ->pod("roll")
                      .with("workingDir", std::array{"/", "/usr", "/etc"}.at(version - 1))
                      .in_set("Deployment", kRolling, "{minReadySeconds: 1}"));
  }

  static constexpr int kRolling = 4;
};

INSTANTIATE_TEST_SUITE_P(Is, OneOfEach, Combine(Values("Killed", "Frozen", "Cut"), Values("Leaders", "Followers")),
                         [](const auto& info) { return std::get<1>(info.param) + std::get<0>(info.param); });

TEST_P(OneOfEach, AndNoPodOrAcknowledgedWriteSuffers) {
  start_nodes();
  (*lab)->apply((*lab)->pod("web").in_set("ReplicaSet", 4));
  // The shortest lease that the default settings allow.
  (*lab)->apply(with_failover((*lab)->pod("db").grace(1s).in_set("StatefulSet", 4), "16s"));
  roll(1);
  await("the pods", [&] { return starts_of("") == 8 + kRolling; });
  const bool hits_leaders = std::get<1>(GetParam()) == "Leaders";
  const std::string victim = (lab->leader() == "a") == hits_leaders ? "a" : (hits_leaders ? lab->leader() : "b");
  const std::string survivor = victim == "c" ? "a" : "c";
  const std::size_t member = (lab->etcd().leader() + (hits_leaders ? 0 : 1)) % 3;
  std::optional<Writers> writers{std::in_place, **lab};
  const auto strike_both = [&](bool is_on) {
    strike(lab->coordinator(victim), EtcdCluster::address_of(victim), is_on);
    strike(lab->etcd()[member], EtcdCluster::address_of(member), is_on);
  };

  roll(2);
  strike_both(true);
  writers->await_more_at(survivor);
  await_renewals(survivor);
  await_rollout(2, survivor);
  EXPECT_NE(lab->leader(survivor), victim);
  EXPECT_THAT(on(victim).output({"get", "statefulsets"}), ContainsRegex("db +4/4"));

  roll(3);
  strike_both(false);
  if (std::get<0>(GetParam()) == "Killed") {
    lab->etcd().start(member);
    lab->start_coordinator(victim);
  }
  writers->await_more_at(victim);
  await_rollout(3, victim);
  const std::vector<std::string> acknowledged = writers->acknowledged();
  writers.reset();

  std::set<std::string> stored;
  const json::value maps = items(kConfigMaps, survivor);
  for (const JsonView map : JsonView{maps}.items()) stored.insert(map["metadata"]["name"].string());
  EXPECT_THAT(acknowledged, Each(Truly([&](const std::string& name) { return stored.contains(name); })));
  EXPECT_EQ(starts_of("roll-"), 3 * kRolling);
  EXPECT_EQ(starts_of("web-") + starts_of("db-"), 8);
  EXPECT_THAT((*lab)->journal().events_but_starts(), Each(StartsWith("roll-")));
}

TEST_F(HighAvailability, WithoutAQuorumWritesGet503AndPodsRunOn) {
  start_nodes();
  (*lab)->apply((*lab)->pod("web").in_set("ReplicaSet", 4));
  await("the pods", [&] { return starts_of("") == 4; });
  lab->etcd().kill(0);
  lab->etcd()[1].signal(SIGSTOP);

  for (const std::string machine : {"b", "a", "c"}) {
    const api::Response response = must((*lab)->send(creation_of("refused-" + machine), machine));
    EXPECT_EQ(response.status, 503) << response.body;
  }
  await("the cause to be named",
        [&] { return on("b").cli({"get", "nodes"}).err.find("etcd at") != std::string::npos; });
  EXPECT_THAT(on("a").cli({"get", "pods"}).out, HasSubstr("Running"));

  lab->etcd()[1].signal(SIGCONT);
  await_renewals("c");
  EXPECT_EQ(must((*lab)->send(creation_of("taken"), "c")).status, 201);
  EXPECT_THAT((*lab)->journal().events(), AllOf(SizeIs(4), Each(EndsWith(" start"))));
}

TEST_F(HighAvailability, ACoordinatorThatStartsWithoutEtcdSaysSoAndWaitsForIt) {
  for (std::size_t member = 0; member < 3; ++member) lab->etcd().kill(member);
  const Process late{on("d").command({"coordinator", "--etcd", lab->etcd().urls()})};
  await("its socket", [&] { return static_cast<bool>((*lab)->send({.path = "/readyz"}, "d")); });
  const api::Response response = must((*lab)->send(creation_of("early"), "d"));
  EXPECT_EQ(response.status, 503);
  EXPECT_THAT(response.body, AllOf(HasSubstr("nothing was changed: etcd at 10.0.0.1"), HasSubstr("refused")));

  for (std::size_t member = 0; member < 3; ++member) lab->etcd().start(member);
  await("a write", [&] { return static_cast<bool>(api::document_of((*lab)->send(creation_of("late"), "d"))); });
}

TEST_F(HighAvailability, APausedLeaderRefusesWhatWasSentToItMeanwhileOrPassesItOn) {
  lab->coordinator("a").signal(SIGSTOP);
  await("another leader", [&] { return lab->leader("b") == "b" || lab->leader("b") == "c"; });
  EXPECT_EQ(must((*lab)->send(creation_of("one"), "b")).status, 201);
  const Path socket = on("a").state() / "coordinator.sock";
  const Process read{
      {"curl", "-sw", "%{http_code}", "--unix-socket", socket, std::string{"http://a"} + kConfigMaps + "/one"}};
  await("the request to be waiting", [&] { return shell("ss -xa").find("u_str ESTAB") != std::string::npos; });

  lab->coordinator("a").signal(SIGCONT);
  EXPECT_THAT(must(request_at({socket}, creation_of("one"), 30s)).status, AnyOf(503, 409));
  await("the answer", [&] { return !read.out().empty(); });
  EXPECT_THAT(read.out(), AnyOf(EndsWith("503"), EndsWith("200")));
}

TEST_F(HighAvailability, AFollowerServesEverythingAndKeepsEachClientToItsRights) {
  start_nodes();
  (*lab)->apply(PodBuilder{"talk", {"sh", "-c", "echo hello; exec sleep 1000"}}.spec("nodeName", "d").yaml());
  const Process watch{on("b").command({"get", "configmaps", "-w"})};
  on("b").await_output({"logs", "talk"}, "hello");
  EXPECT_EQ(on("b").output({"exec", "talk", "--", "echo", "inside"}), "inside\n");
  must((*lab)->send(creation_of("watched"), "c"));
  await("the watch", [&] { return watch.out().find("watched") != std::string::npos; });

  const json::value member = must(parse_json(must(read_file(on("d").state() / "membership.json"))));
  write_text(on("d").path("d.pem"), JsonView{member}["key"].string() + JsonView{member}["certificate"].string());
  const auto status_of = [](const std::string& flags, const std::string& path) {
    return shell(fmt::format("curl -sk -o /dev/null -w '%{{http_code}}' {} https://10.0.0.2:7443{}", flags, path));
  };
  const std::string as_node = "--cert " + on("d").path("d.pem").native();
  EXPECT_EQ(status_of("", "/api/v1/secrets"), "401");
  EXPECT_EQ(status_of(as_node, "/api/v1/secrets"), "403");
  for (const char* path : {"/podkeeper/v1/relay", "/podkeeper/v1/backup", "/podkeeper/v1/token"})
    EXPECT_EQ(status_of(as_node + " -d {}", path), "403") << path;
  // The second goes over the connection that the first had relayed.
  EXPECT_THAT(status_of("-d {} https://10.0.0.2:7443/podkeeper/v1/nodes/e/join", "/podkeeper/v1/backup"),
              AllOf(StartsWith("401"), EndsWith("401")));

  on("e").launch(on("e").command({"agent", "--join", std::string{trim(on("b").output({"token"}))}}));
  on("c").await_output({"get", "node", "e"}, " Ready");

  lab->coordinator("b").signal(SIGKILL);
  EXPECT_EQ(on("b").output({"exec", "talk", "--", "echo", "elsewhere"}), "elsewhere\n");
}

TEST_F(HighAvailability, AnObjectStaysWhileTheDirectoryOfAnyCoordinatorDeclaresIt) {
  for (const char* machine : {"a", "b"}) {
    write_text(on(machine).manifests() / "both.yaml", config_map("both", "{}"));
    write_text(on(machine).manifests() / "own.yaml", config_map(std::string{"own-"} + machine, "{}"));
    on(machine).start_agent();
  }
  const auto await_names = [&](const std::string& wanted) {
    await(wanted, [&] { return join(config_maps_on(on("c")), " ") == wanted; });
  };
  await_names("both own-a own-b");
  for (const char* file : {"both", "own"}) on("a").remove(file);
  await_names("both own-b");
  on("b").remove("both");
  await_names("own-b");

  // Back on SQLite, b goes on as a node by the certificate that its coordinator left it.
  write_text(on("a").manifests() / "own.yaml", config_map("own-a", "{}"));
  await_names("own-a own-b");
  on("a").output({"backup", on("a").path("backup")});
  for (const char* machine : EtcdCluster::kMachines) lab->coordinator(machine).signal(SIGKILL);
  must(remove_tree(on("a").state() / "coordinator"));
  on("a").output({"restore", on("a").path("backup")});
  const Process alone{in_network("10.0.0.1", on("a").command({"coordinator"}))};
  on("a").await_output({"get", "nodes"}, "Ready");
  for (const std::string machine : {"b", "a"}) {
    write_text(on(machine).manifests() / "more.yaml", config_map("z-" + machine, "{}"));
    on("a").await_output({"get", "cm"}, "z-" + machine);
  }
  await_names("own-a own-b z-a z-b");
}

TEST_F(HighAvailability, ACoordinatorAnnouncesTheAddressThatFacesEtcdAndOneOnLoopbackDoesNotLead) {
  shell(
      "ip link add public up type veth peer other; ip addr add 192.0.2.1/24 dev public; ip route add default dev "
      "public");
  const Process wide{on("d").command({"coordinator", "--etcd", lab->etcd().urls()})};
  await("its address", [&] { return wide.err().find("known to others as 10.0.0.9:7443") != std::string::npos; });

  const Process narrow{on("e").command({"coordinator", "--etcd", lab->etcd().urls(), "--listen", "127.0.0.1:1"})};
  on("e").await_output({"get", "namespaces"}, "default");
  wide.signal(SIGSTOP);
  lab->coordinator("b").signal(SIGTERM);
  lab->coordinator("c").signal(SIGTERM);
  lab->coordinator("a").signal(SIGTERM);
  EXPECT_EQ(lab->coordinator("a").wait(), 0);
  wide.signal(SIGCONT);
  on("e").await_output({"get", "leases", "-n", "kube-system"}, "10.0.0.9:7443");
}

TEST_F(HighAvailability, TwoMachinesOfOneNameAreNotBothThatNode) {
  (*lab)->start_node("a");
  on("b").node_name = "a";
  on("b").start_agent();
  await("the refusal", [&] { return on("b").agent_log().find("another machine is the node a") != std::string::npos; });
}

TEST_F(HighAvailability, ALeaderThatIsStoppedGivesUpItsLease) {
  lab->coordinator("a").signal(SIGTERM);
  EXPECT_EQ(lab->coordinator("a").wait(), 0);
  const json::value own =
      lab->etcd().call("kv/range", coordinator::etcd::range("/podkeeper/coordinators/members/10.0.0.1:7443"));
  EXPECT_FALSE(JsonView{own}["kvs"]);
  await("another leader", [&] { return lab->leader("b") == "b" || lab->leader("b") == "c"; });
}

}  // namespace
}  // namespace podkeeper::testing
