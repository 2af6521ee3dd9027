// `podkeeper reboot` and `podkeeper status`, with a stand-in for the reboot itself. tests/guest has the real one.
#include <csignal>

#include "api/maintenance/roll.h"
#include "base/json_fields.h"
#include "tests/cluster/coordinator/maintenance/volumes.h"
#include "tests/fleet/shop.h"
#include "tests/fleet/stand_in_machines.h"
#include "tests/fleet/stock_images.h"
#include "tests/support/etcd_cluster.h"

namespace podkeeper::testing {
namespace {

class Reboot : public VolumeTest {
 protected:
  std::string settings() override { return VolumeTest::settings() + machines.setting(); }
  void prepare_machines() override { machines.take(*cluster, {"a", "b", "c"}); }

  Finished reboot(Argv words) {
    words.insert(words.begin(), "reboot");
    Process command{node().command(std::move(words))};
    return machines.serve(command);
  }
  void serve_web() {
    apply_all({nginx_pod("web").in_set("Deployment", 2), service("web")});
    kubectl("rollout status deployment/web");
  }

  StandInMachines machines;
};

class WholeFleet : public Reboot {
 protected:
  void SetUp() override {
    for (const char* program : {"traefik", "postgres"}) {
      if (!path_exists(build_dir() / "clients" / program)) GTEST_SKIP() << "needs " << program << "; see ./dev test";
    }
    Reboot::SetUp();
  }
  std::string settings() override { return "listen: 10.0.0.1:7443\n" + machines.setting(); }
  void prepare_machines() override {
    Reboot::prepare_machines();
    StockImages images{*cluster};
    images.add_traefik();
    images.add_servers();
    images.share_with({"b", "c"});
    for (const char* name : {"a", "b", "c"}) node(name).var_log = node(name).path("var-log");
  }
};

TEST_F(WholeFleet, RebootsWithNoFailedRequestAndNoLostRow) {
  Shop shop{node().path("kubeconfig")};
  shop.open(100ms);

  Process command{node().command({"reboot", "--all", "--move-volumes"})};
  const Finished rolled = machines.serve(command, 400s);

  const Shop::Books books = shop.close();
  std::cout << rolled.out << books.acknowledged << " orders, the slowest in " << format_duration(books.longest_wait)
            << '\n';
  EXPECT_EQ(rolled.code, 0) << rolled.err;
  EXPECT_EQ(machines.rebooted(), "b c a");
  EXPECT_THAT(books.failures, IsEmpty());
  EXPECT_THAT(books.missing_rows, IsEmpty());
  EXPECT_THAT(rolled.out, ContainsRegex("shop/orders +none\n"));
  EXPECT_EQ(node().cli({"status"}).code, 0) << node().cli({"status"});
}

TEST_F(Reboot, ThePlanNamesWhatWouldBeDownAndNothingHappens) {
  start_redis();
  const Finished refused = reboot({"--all"});
  EXPECT_THAT(refused.out, HasSubstr("1. b\n  default/db-0   stops: its claim data-db-0 is on the node's disk; see "
                                     "--move-volumes\n  The Service default/db would be down.\n"));
  EXPECT_EQ(refused.err,
            "error: the reboot of b would leave the Service default/db with no pod; --allow-outage accepts that\n");
  const Finished planned = reboot({"b", "--move-volumes", "--dry-run"});
  EXPECT_EQ(planned.code, 0);
  EXPECT_THAT(planned.out, ContainsRegex("default/db-0 +is moved to [ac], with its claims"));
  EXPECT_THAT(node().output({"status"}),
              ContainsRegex("b +Ready +[0-9.]+ +1 +interrupt default/db-0; take down the Service default/db\n"));
  EXPECT_THAT(node("b").output({"shutdown", "plan"}), HasSubstr("The Service default/db would be down."));
  EXPECT_EQ(reboot({"--all", "--if-needed"}).out, "No node needs a reboot.\n");
  EXPECT_THAT(reboot({"d"}).err, HasSubstr("there is no node \"d\""));
  EXPECT_THAT(reboot({}).err, HasSubstr("there has been no roll"));
  EXPECT_EQ(machines.rebooted(), "");
}

TEST_F(Reboot, ANodeThatDoesNotComeBackStopsTheRollWithTheOthersServing) {
  serve_web();
  kubectl("cordon c");
  const Load load{{{"a", address_of("web"), 80}, {"c", address_of("web"), 80}}};
  machines.power_on = [](const std::string&) { return false; };

  const Finished stopped = reboot({"b", "a", "--timeout", "8s"});

  EXPECT_THAT(
      stopped.err,
      HasSubstr("the roll has stopped, and has lifted its cordons: it has waited 8s for the node b to come back"));
  EXPECT_EQ(machines.rebooted(), "b");
  EXPECT_THAT(kubectl("get nodes"), ContainsRegex("a +Ready .*\nb +NotReady .*\nc +Ready,SchedulingDisabled"));
  load.await_more();
  EXPECT_THAT(load.failures(), IsEmpty());
  const Finished status = node().cli({"status"});
  EXPECT_EQ(status.code, 1);
  EXPECT_THAT(status.out, AllOf(HasSubstr("The node b began to shut down"), HasSubstr("A roll stopped")));
}

TEST_F(Reboot, TheRollOutlivesItsCommandAndCanBeCancelled) {
  serve_web();
  {
    const Process command{node().command({"reboot", "b"})};
    await("the cordon", [&] { return kubectl("get node b").find("SchedulingDisabled") != std::string::npos; });
  }
  EXPECT_THAT(node().cli({"reboot", "c"}).err, HasSubstr("a roll is under way"));

  EXPECT_THAT(node().output({"reboot", "--cancel"}), HasSubstr("The roll is cancelled"));

  EXPECT_THAT(kubectl("get node b"), Not(HasSubstr("SchedulingDisabled")));
  EXPECT_THAT(node().cli({"reboot"}).err, HasSubstr("the roll was cancelled"));
  EXPECT_EQ(node().output({"reboot", "--cancel"}), "There is no roll to cancel.\n");
}

TEST_F(Reboot, ARebootCommandThatFailsStopsTheRoll) {
  node("b").configure("rebootCommand: [sh, -c, 'echo no such kernel >&2; exit 1']");
  node("b").kill_agent();
  node("b").start_agent();
  EXPECT_THAT(reboot({"b"}).err,
              HasSubstr("the node b did not reboot: its rebootCommand: sh failed with code 1: no such kernel"));
}

class RebootOfOwnMachines : public MachineTest {
 protected:
  StandInMachines machines;
};

TEST_F(RebootOfOwnMachines, TheWindowRebootsASingleMachineThatNeedsIt) {
  cluster.emplace(machines.setting() + "rebootWindow: 00:00-24:00\n");
  machines.take(*cluster, {"a"});
  cluster->start_coordinator();
  cluster->start_node("a");
  cluster->apply(cluster->pod("db").in_set("StatefulSet", 1));
  node().await_ready("db-0");
  machines.power_off = [&](const std::string&) {
    cluster->kill_coordinator();
    std::filesystem::remove("/run/reboot-required");
  };

  write_text("/run/reboot-required", "");
  await("the roll",
        [&] { return static_cast<bool>(api::document_of(cluster->send({.path = "/podkeeper/v1/reboot"}))); });
  Process follower{node().command({"reboot"})};

  EXPECT_THAT(machines.serve(follower).out, HasSubstr("Rebooted 1 node"));
  EXPECT_THAT(cluster->journal().events(), ElementsAre("db-0 start", "db-0 SIGTERM", "db-0 exit", "db-0 start"));
}

TEST_F(RebootOfOwnMachines, OnEtcdEachTurnWaitsForTheMemberThatTheLastTookDown) {
  EtcdCluster lab{machines.setting()};
  machines.take(*lab, {"a", "b", "c"});
  for (const char* name : EtcdCluster::kMachines) (*lab)[name].start_agent();
  RealNode& own = lab->first();
  await("three nodes", [&] { return std::ranges::count(words(own.output({"get", "nodes"})), "Ready") == 3; });
  lab->apply(lab->pod("web").in_set("Deployment", 2));
  machines.power_off = [&](const std::string& name) {
    lab.coordinator(name).signal(SIGKILL);
    lab.etcd().kill(name.front() - 'a');
  };
  // The member starts only once the roll has been seen to wait for it, or has ended.
  machines.power_on = [&](const std::string& name) {
    const std::size_t member = name.front() - 'a';
    lab.start_coordinator(name);
    (*lab)[name].start_agent();
    const auto is_awaited = [&] {
      const auto roll =
          from_json<api::Roll>(api::document_of(lab->send({.path = "/podkeeper/v1/reboot"}, name)).value_or({}));
      return roll.is_over() || roll.message == "the member " + EtcdCluster::address_of(member) + ":2379 of etcd";
    };
    await("the wait for etcd", is_awaited, 60s);
    lab.etcd().start(member);
    return false;
  };
  Process command{own.command({"reboot", "--all"})};

  const Finished rolled = machines.serve(command);

  EXPECT_EQ(rolled.code, 0) << rolled << lab.logs();
  EXPECT_EQ(machines.rebooted(), "b c a");
}

TEST_F(RebootOfOwnMachines, OnEtcdTheCoordinatorOfAMachineThatHasJoinedCountsToo) {
  const RealEtcd etcd;
  cluster.emplace(etcd.setting() + machines.setting());
  machines.take(*cluster, {"a", "b"});
  cluster->start_coordinator();
  for (const char* name : {"a", "b"}) cluster->start_node(name);
  {
    const Process second{node("b").command({"coordinator", "--listen", "127.0.0.1:7444"})};
    node().await_output({"status"}, "All is well.");
    EXPECT_THAT(node("b").output({"status"}), AllOf(HasSubstr("a (coordinator)"), HasSubstr("b (coordinator)")));
  }

  node().await_output({"status"}, "Of 2 coordinators, only these are up: 127.0.0.1:7443.");
  EXPECT_THAT(node().cli({"reboot", "a", "--timeout", "1s"}).err, HasSubstr("for all 2 coordinators to be up"));
}

}  // namespace
}  // namespace podkeeper::testing
