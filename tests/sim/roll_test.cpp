// Rolling reboots, with the real agent and coordinator on simulated clocks.
#include <gmock/gmock.h>

#include "coordinator/maintenance/calendar.h"
#include "coordinator/maintenance/status.h"
#include "tests/simulator/fixture.h"
#include "tests/simulator/simulated_world.h"
#include "tests/support/web_server.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;
using Phase = api::Roll::Phase;
using TurnStep = api::Turn::Step;

PodBuilder served(const std::string& name) {
  return pod(name)
      .metadata("annotations", "{podkeeper/network: pod}")
      .with("readinessProbe", "{tcpSocket: {port: 80}, initialDelaySeconds: 2, periodSeconds: 1}");
}

std::string database(const std::string& storage_class, int replicas = 1, PodBuilder pod = served("db")) {
  return pod.with("volumeMounts", "[{name: data, mountPath: /data}]")
      .in_set("StatefulSet", replicas, with_claim(storage_class));
}

class Rolling : public Test {
 protected:
  void start(const std::vector<std::string>& objects, const SimulatedWorld::Options& options = {}) {
    world.emplace(options);
    (*world)["a"].has_coordinator = true;
    for (SimulatedMachine& machine : world->machines()) machine.node().registry = {"example.org/app:1"};
    world->apply(join(objects, "\n---\n"));
    world->advance(20s);
    ASSERT_EQ(world->unrest(), "");
  }

  const api::Roll& roll() { return coordinator::Roll::latest(world->coordinator().cluster())->state; }
  void await_roll(const std::string& what, const std::function<bool()>& condition) {
    const auto holds = [&] {
      return world->coordinator().is_up() && coordinator::Roll::latest(world->coordinator().cluster()) != nullptr &&
             condition();
    };
    world->await(what, holds, 2h);
  }
  void begin(api::RollRequest request) {
    request.last_node = "a";
    ASSERT_EQ(world->roll(request).refusal, "");
  }
  Phase finish() {
    await_roll("the roll's end", [&] { return roll().is_over(); });
    world->advance(10s);
    return roll().phase;
  }
  Phase run(const api::RollRequest& request = {}) {
    begin(request);
    return finish();
  }

  std::string rebooted() const {
    std::string names;
    for (const Happening& each : world->history())
      names += each.what.starts_with("reboot of") ? each.what.substr(10) : "";
    return names;
  }
  std::string cordoned() {
    std::string names;
    for (const auto* node : world->coordinator().cluster().nodes())
      names += node->has_cordon_taint() ? node->key.name : "";
    return names;
  }
  Duration gap_of(const std::string& service) {
    return std::ranges::find(roll().gaps, key_of("svc/" + service), &api::ServiceGap::service)->longest;
  }
  std::vector<std::string> problems() {
    std::vector<std::string> messages;
    for (const api::Finding& problem : status_of(world->coordinator().registry().view()).problems) {
      if (problem.topic != api::Finding::Topic::kVersion) messages.push_back(problem.message);
    }
    return messages;
  }

  std::optional<SimulatedWorld> world;
};

TEST_F(Rolling, EachNodeGoesInTurnAndASingleReplicaNeverMissesAMomentDespiteItsBudget) {
  start({served("web").in_set("Deployment", 1), service("web"), disruption_budget("web", "minAvailable: 1"),
         pod("logs").in_daemon_set()});

  EXPECT_EQ(run(), Phase::kDone);

  EXPECT_EQ(rebooted(), "bca");
  EXPECT_EQ(gap_of("web"), 0s);
  EXPECT_EQ(world->unrest(), "");
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(Rolling, TheSpreadIsEvenAgainAtTheEnd) {
  start({served("web").in_set("Deployment", 3), served("one").in_set("Deployment", 1),
         served("two").in_set("Deployment", 1), served("six").in_set("Deployment", 1), database("local", 3)});

  ASSERT_EQ(run({.moves_volumes = true}), Phase::kDone);

  EXPECT_THAT(world->running("web"), ElementsAre("a", "b", "c"));
  EXPECT_THAT(world->running("db"), ElementsAre("a", "b", "c"));
  EXPECT_THAT(world->running(""), Contains("a").Times(3));
}

TEST_F(Rolling, APinnedDatabaseIsRefusedUntilItMayMoveOrBeDown) {
  start({database("local"), service("db")});
  const std::string home = world->home_of("db-0").name();
  EXPECT_EQ(world->roll({}).refusal,
            "the reboot of " + home + " would leave the Service default/db with no pod; --allow-outage accepts that");
  EXPECT_EQ(world->roll({.moves_volumes = true, .is_dry_run = true}).refusal, "");
  EXPECT_EQ(coordinator::Roll::latest(world->coordinator().cluster()), nullptr);

  ASSERT_EQ(run({.allows_outage = true}), Phase::kDone);
  EXPECT_GT(gap_of("db"), 10s);
  EXPECT_EQ(world->moves(), 0);

  ASSERT_EQ(run({.moves_volumes = true}), Phase::kDone);
  EXPECT_THAT(gap_of("db"), AllOf(Gt(2s), Lt(10s)));
  EXPECT_THAT(world->moves(), AnyOf(1, 2));
}

TEST_F(Rolling, ADatabaseOnSharedStorageIsHandedOverUnlessItsBudgetOrItsLeaseForbids) {
  start({database("shared"), service("db"), disruption_budget("db", "minAvailable: 1")});
  EXPECT_THAT(world->roll({}).refusal, HasSubstr("would break the disruption budget default/db"));
  world->remove("pdb/db");
  ASSERT_EQ(run(), Phase::kDone);
  EXPECT_LT(gap_of("db"), 5s);

  world->apply(with_failover(database("shared"), "60s"));
  world->remove("pod/db-0");
  world->advance(20s);
  const api::RollAnswer answer = world->roll({.nodes = {"a"}});
  EXPECT_THAT(answer.refusal, HasSubstr("would leave the Service default/db with no pod"));
  EXPECT_THAT(answer.plan.at(0).pods.at(0).why, HasSubstr("its lease of 60s would end"));
}

TEST_F(Rolling, APodIsHandedOverOnlyToANodeThatHasGotItsImage) {
  start({database("shared", 1, served("db").with("image", "'example.org/app:1'")), service("db")});
  ASSERT_EQ(run(), Phase::kDone);
  const std::string home = world->home_of("db-0").name();
  for (SimulatedMachine& machine : world->machines()) machine.node().registry.clear();

  EXPECT_EQ(run({.nodes = {home}}), Phase::kStopped);

  EXPECT_EQ(roll().log.back().text, "default/db-0 stays: manifest unknown");
  EXPECT_EQ(gap_of("db"), 0s);
}

TEST_F(Rolling, UnderRecreateTheSuccessorStartsOnlyOnceThePodHasStopped) {
  start({served("web").in_set("Deployment", 1, "{strategy: {type: Recreate}}"), service("web")});
  for (SimulatedMachine& machine : world->machines()) machine.node().usual_program.lingers = 10s;
  // So that the pod which is handed over is one that lingers.
  world->remove("pod/" + world->coordinator().cluster().list("Pod").front()->key.name);
  world->advance(30s);
  begin({});
  await_roll("the roll's end", [&] { return world->running("web").size() > 1 || roll().is_over(); });
  EXPECT_EQ(roll().phase, Phase::kDone);
}

TEST_F(Rolling, ARolloutThatIsStuckHoldsItUpUnlessAnOutageIsAllowed) {
  start({served("web").in_set("Deployment", 3), service("web")});
  world->apply(served("web").with("image", "'example.org/app:absent'").in_set("Deployment", 3));
  world->advance(10s);
  EXPECT_EQ(run({.timeout = 1min}), Phase::kStopped);
  EXPECT_THAT(roll().message, EndsWith("the rollout of Deployment default/web to finish"));
  EXPECT_EQ(run({.allows_outage = true}), Phase::kDone);
}

TEST_F(Rolling, ANodeThatIsRebootedDuringItsDrainIsNotRebootedAgain) {
  start({served("web").in_set("Deployment", 3)});
  begin({.nodes = {"b"}});
  await_roll("the cordon", [&] { return cordoned() == "b"; });
  (*world)["b"].node().reboot();
  EXPECT_EQ(finish(), Phase::kDone);
  EXPECT_EQ(rebooted(), "");
}

TEST_F(Rolling, PodsThatMustStayApartAreLeftToTheShutdown) {
  const std::string apart =
      "{podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, "
      "labelSelector: {matchLabels: {app: web}}}]}}";
  start({served("web").spec("affinity", apart).in_set("Deployment", 3), service("web"),
         disruption_budget("web", "maxUnavailable: 1")});
  EXPECT_EQ(run(), Phase::kDone);
  EXPECT_EQ(gap_of("web"), 0s);
}

TEST_F(Rolling, PodsThatFitElsewhereOnlyOneAtATimeDoNotHoldItUp) {
  start({served("web").with("resources", "{requests: {cpu: 1}}").in_set("Deployment", 10), service("web")});
  EXPECT_EQ(run(), Phase::kDone);
  EXPECT_THAT(roll().log, Contains(Field(&api::RollEntry::text, StartsWith("no node has room"))));
  EXPECT_EQ(world->unrest(), "");
}

TEST_F(Rolling, ANodeThatDoesNotComeBackStopsIt) {
  start({served("web").in_set("Deployment", 3), service("web")});
  (*world)["b"].comes_back = false;

  EXPECT_EQ(run(), Phase::kStopped);

  EXPECT_EQ(roll().message, "it has waited 600s for the node b to come back");
  EXPECT_EQ(rebooted(), "b");
  EXPECT_EQ(cordoned(), "");
  EXPECT_THAT(world->running("web"), SizeIs(3));
  EXPECT_THAT(problems(), ElementsAre(StartsWith("The node b"), StartsWith("A roll stopped")));
  world->cancel_roll();
  EXPECT_THAT(problems(), SizeIs(1));
}

TEST_F(Rolling, DeletingThatNodeLetsItGoOn) {
  start({served("web").in_set("Deployment", 3)});
  (*world)["b"].comes_back = false;
  begin({});
  world->advance(2min);
  world->remove("node/b");
  EXPECT_EQ(finish(), Phase::kDone);
  EXPECT_EQ(rebooted(), "bca");
}

TEST_F(Rolling, AReplacementThatStaysUnreadyStopsItAndTheOldPodServesOn) {
  start({served("web").in_set("Deployment", 1), service("web")});
  const std::string home = world->home_of("web").name();
  for (SimulatedMachine& machine : world->machines()) {
    if (machine.name() != home) machine.node().usual_verdict = agent::ProbeResult::Verdict::kFailed;
  }

  EXPECT_EQ(run({.nodes = {home}}), Phase::kStopped);

  EXPECT_THAT(roll().message, EndsWith("for the new pods of Deployment default/web to be ready"));
  EXPECT_EQ(rebooted(), "");
  EXPECT_EQ(gap_of("web"), 0s);
  EXPECT_THAT(world->running("web"), ElementsAre(home));
}

TEST_F(Rolling, APodThatStaysUnreadyAfterTheBootStopsIt) {
  start({served("logs").in_daemon_set()});
  begin({});
  await_roll("the reboot", [&] { return (*world)["b"].view().is_off(); });
  (*world)["b"].node().usual_verdict = agent::ProbeResult::Verdict::kFailed;

  EXPECT_EQ(finish(), Phase::kStopped);

  EXPECT_THAT(roll().message, ContainsRegex("for the pod default/logs-.* to be ready"));
  EXPECT_EQ(rebooted(), "b");
}

TEST_F(Rolling, ACancelAtAnyMomentLiftsItsOwnCordonsAndOnlyThose) {
  std::set<TurnStep> steps;
  for (Duration delay = 0s; delay < 70s; delay += delay < 15s ? 700ms : 3s) {
    start({served("web").in_set("Deployment", 3), database("local"), service("db")}, {.machines = "a b c d"});
    const std::string home = world->home_of("db-0").name();
    const std::string other = home == "d" ? "c" : "d";
    world->patch("node/" + other, {{"spec", {{"unschedulable", true}}}});
    (*world)["a"].has_coordinator = false;
    begin({.nodes = {home, other}, .moves_volumes = true});
    world->advance(delay);
    steps.insert(roll().turns.front().step);

    world->cancel_roll();
    world->advance(2min);

    ASSERT_EQ(cordoned(), other) << format_duration(delay);
    ASSERT_EQ(world->unrest(), other + " is not in service") << format_duration(delay);
    ASSERT_THAT(world->running("db"), SizeIs(1));
  }
  EXPECT_THAT(steps, IsSupersetOf({TurnStep::kDraining, TurnStep::kRebooting, TurnStep::kDone}));
}

TEST_F(Rolling, ACordonThatComesDuringItsOwnOutlastsIt) {
  start({served("web").in_set("Deployment", 3)});
  begin({.nodes = {"b"}});
  await_roll("the cordon", [&] { return cordoned() == "b"; });
  world->patch("node/b", {{"spec", {{"unschedulable", true}}}});
  EXPECT_EQ(finish(), Phase::kDone);
  EXPECT_EQ(cordoned(), "b");
}

TEST_F(Rolling, ItDoesNotBeginOnAClusterThatIsAilingUnlessAnOutageIsAllowed) {
  start({served("web").in_set("Deployment", 1)});
  world->apply(served("stuck").spec("nodeSelector", "{gpu: present}").in_set("Deployment", 1));
  world->advance(1s);
  EXPECT_EQ(run({.timeout = 1min}), Phase::kStopped);
  EXPECT_THAT(roll().message, HasSubstr("Deployment default/stuck to be available, which has 0 of 1 pod"));
  EXPECT_EQ(run({.allows_outage = true}), Phase::kDone);
}

TEST_F(Rolling, ASingleMachineSaysWhatWillBeDownAndReboots) {
  start({database("local"), service("db"), served("web").in_set("Deployment", 2)}, {.machines = "a"});
  const api::RollAnswer answer = world->roll({});
  EXPECT_THAT(answer.plan.at(0).outages, ElementsAre("default/db"));
  EXPECT_EQ(finish(), Phase::kDone);
  EXPECT_EQ(rebooted(), "a");
  EXPECT_EQ(world->unrest(), "");
}

TEST_F(Rolling, TheWindowTakesOnlyTheNodesThatNeedItAndOnlyWhileItIsOpen) {
  ::setenv("TZ", "UTC", 1);
  // The simulated clock begins at 01:00 on a Thursday.
  start({served("web").in_set("Deployment", 2)},
        {.settings = {.reboot_window = *manifests::TimeWindow::parse("Thu 01:30-01:40")}});
  coordinator::Plan plan;
  provide_calendar(world->coordinator().registry().view(), plan);
  carry_out_request(std::move(plan), world->coordinator().writer());
  for (const char* name : {"a", "c"}) (*world)[name].require_reboot();

  world->advance(29min);
  EXPECT_EQ(rebooted(), "");
  EXPECT_THAT(problems(), ElementsAre("The node a is due for a reboot.", "The node c is due for a reboot."));
  world->advance(12min);
  EXPECT_EQ(rebooted(), "ac");
  EXPECT_THAT(problems(), IsEmpty());

  (*world)["b"].require_reboot();
  world->advance(10min);
  EXPECT_EQ(rebooted(), "ac");
}

TEST_F(Rolling, TheWindowDoesNotTakeUpARollThatAnOperatorHasCancelledInIt) {
  ::setenv("TZ", "UTC", 1);
  start({served("web").in_set("Deployment", 3)},
        {.settings = {.reboot_window = *manifests::TimeWindow::parse("Thu 01:00-01:40")}});
  coordinator::Plan plan;
  provide_calendar(world->coordinator().registry().view(), plan);
  carry_out_request(std::move(plan), world->coordinator().writer());
  begin({.nodes = {"b"}});
  (*world)["c"].require_reboot();
  world->advance(1500ms);

  world->cancel_roll();

  world->advance(10min);
  EXPECT_EQ(rebooted(), "");
}

TEST_F(Rolling, ANodePassesItsHealthCheckOnlyOnceItsIngressDaemonIsReadyAgain) {
  start({served("edge").in_daemon_set(),
         service("edge", "type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80}]")});
  const SimulatedNode& node = (*world)["b"].view();
  const auto passes = [&] {
    return !node.network().health_checks.empty() && node.network().health_checks.front().passes;
  };
  ASSERT_TRUE(passes());
  begin({.nodes = {"b"}});
  await_roll("the reboot", [&] { return node.is_off(); });

  world->await("the check to pass", passes);

  EXPECT_THAT(node.network().balanced_ports.at(0).forward.targets, SizeIs(1));
}

}  // namespace
}  // namespace podkeeper::testing
