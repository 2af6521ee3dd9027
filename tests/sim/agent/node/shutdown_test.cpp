#include <gmock/gmock.h>

#include "tests/simulator/fixture.h"
#include "tests/simulator/simulated_node.h"

namespace podkeeper::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr Program kHangsEverywhere{.lingers = kForever, .hook_takes = kForever};

auto killed(Duration signal, Duration kill) { return ElementsAre(kStart, at(signal, "SIGTERM"), at(kill, "SIGKILL")); }

TEST(AutomaticPlan, EachTierBeginsTheMomentTheLastIsEmpty) {
  SimulatedNode node;
  node.run(pod("db").priority(100), {.lingers = 1s});
  node.run(pod("web").priority(10), {.lingers = 3s});
  node.run(pod("api").priority(10), {.lingers = 5s});

  node.shut_down();
  node.advance(3min);

  EXPECT_THAT(node.timeline("web"), ElementsAre(kStart, at(0s, "SIGTERM"), at(3s, "exit")));
  EXPECT_THAT(node.timeline("db"), ElementsAre(kStart, at(5s, "SIGTERM"), at(6s, "exit")));
  EXPECT_THAT(node.leftovers(), IsEmpty());
}

// The pods p1 to p5, in the order of their priorities.
void run_five_priorities(SimulatedNode& node, Program program) {
  for (const int priority : {1, 2, 3, 4, 5}) node.run(pod("p" + std::to_string(priority)).priority(priority), program);
}

TEST(AutomaticPlan, PodsThatStopInAFewSecondsDoSoInOrderOnAShortBudget) {
  for (const char* settings : {"", "shutdownGracePeriod: 20s"}) {
    SimulatedNode node{settings};
    run_five_priorities(node, {.lingers = 3s});
    node.shut_down();
    node.advance(3min);
    for (const int priority : {1, 2, 3, 4, 5}) {
      EXPECT_THAT(node.timeline("p" + std::to_string(priority)),
                  ElementsAre(kStart, at(3s * (priority - 1), "SIGTERM"), at(3s * priority, "exit")));
    }
  }
}

TEST(AutomaticPlan, WhenATiersTimeIsUpTheNextBeginsAndStragglersKeepTheirGrace) {
  SimulatedNode node;
  run_five_priorities(node, kIgnoresSigterm);
  node.shut_down();
  node.advance(3min);

  EXPECT_THAT(node.timeline("p1"), killed(0s, 30s));
  EXPECT_THAT(node.timeline("p2"), killed(10s, 40s));
  EXPECT_THAT(node.timeline("p3"), killed(29s, 59s));
  EXPECT_THAT(node.timeline("p5"), killed(89s, 119s));
}

TEST(AutomaticPlan, TheShutdownWaitsForAStragglerAfterTheLastTierAndThroughANewAgent) {
  SimulatedNode node;
  node.run(pod("slow").grace(200s), {.lingers = 100s});
  node.run(pod("db").priority(1));
  node.shut_down();
  node.advance(95s);
  node.crash_agent();
  node.start_agent();
  node.advance(3min);

  EXPECT_THAT(node.timeline("slow"), ElementsAre(kStart, at(0s, "SIGTERM"), at(100s, "exit")));
  EXPECT_THAT(node.timeline("db"), ElementsAre(kStart, at(89s, "SIGTERM"), at(89s, "exit")));
  const shutdown::Report& report = *node.node().shutdown().report();
  EXPECT_EQ(report.ended, report.began + 100s);
}

// As "NAME START+ASSURED", for the pods db-0 and up of one set, with 30 s of grace each, and one pod beside them.
std::vector<std::string> plan_for_set(int replicas, Duration budget) {
  std::vector<shutdown::Member> members{{.id = "web", .name = "web", .grace = 30s}};
  for (int ordinal = 0; ordinal < replicas; ++ordinal) {
    const std::string name = "db-" + std::to_string(ordinal);
    members.push_back({.id = name, .name = name, .grace = 30s, .queue = "db", .ordinal = ordinal});
  }
  const shutdown::Plan plan = shutdown::make_plan({budget}, members);
  std::vector<std::string> found;
  for (const shutdown::Member& member : plan.tiers.at(0).members)
    found.push_back(member.name + " " + format_duration(member.worst_start) + "+" + format_duration(member.assured));
  return found;
}

TEST(AutomaticPlan, OfAStatefulSetTheLowestOrdinalGoesLastAndKeepsItsTime) {
  EXPECT_THAT(plan_for_set(3, 120s), ElementsAre("db-0 60s+30s", "db-1 30s+30s", "db-2 0s+30s", "web 0s+30s"));
  EXPECT_THAT(plan_for_set(3, 41s), ElementsAre("db-0 10s+30s", "db-1 5s+30s", "db-2 0s+30s", "web 0s+30s"));
  EXPECT_THAT(plan_for_set(3, 6s), ElementsAre("db-0 2s+3s", "db-1 0s+5s", "db-2 0s+5s", "web 0s+5s"));
}

TEST(AutomaticPlan, AHookMayUseTheWholeGraceWhenThereIsRoom) {
  SimulatedNode node;
  node.run(pod("db").grace(10s).pre_stop({"hook"}), kHangsEverywhere);
  node.shut_down();
  node.advance(3min);
  EXPECT_THAT(node.timeline("db"), ElementsAre(kStart, at(0s, "preStop"), at(10s, "SIGTERM"), at(12s, "SIGKILL")));
}

TEST(AutomaticPlan, TiersTooManyForTheBudgetAreMergedLowestFirst) {
  SimulatedNode node{"shutdownGracePeriod: 6s"};
  for (const int priority : {1, 2, 3})
    node.run(pod("p" + std::to_string(priority)).priority(priority), kIgnoresSigterm);
  node.shut_down();
  node.advance(3min);
  EXPECT_THAT(node.timeline("p1"), killed(0s, 5s));
  EXPECT_THAT(node.timeline("p2"), killed(0s, 5s));
  EXPECT_THAT(node.timeline("p3"), killed(2s, 5s));
}

TEST(ExplicitTiers, TheKubeletsTwoValuesMakeTwoTiers) {
  SimulatedNode node{"{shutdownGracePeriod: 30s, shutdownGracePeriodCriticalPods: 10s}"};
  node.run(pod("low").priority(-1).pre_stop({"hook"}), kHangsEverywhere);
  node.run(pod("high").priority(1000000), kIgnoresSigterm);
  node.run(pod("critical").priority_class("system-node-critical").pre_stop({"hook"}), kHangsEverywhere);

  node.shut_down();
  node.advance(3min);

  EXPECT_THAT(node.timeline("low"), ElementsAre(kStart, at(0s, "preStop"), at(18s, "SIGTERM"), at(20s, "SIGKILL")));
  EXPECT_THAT(node.timeline("high"), killed(0s, 20s));
  EXPECT_THAT(node.timeline("critical"),
              ElementsAre(kStart, at(20s, "preStop"), at(27s, "SIGTERM"), at(29s, "SIGKILL")));
}

TEST(ExplicitTiers, UnusedTimePassesUpwardsButNoPodExceedsItsOwnGrace) {
  SimulatedNode node{
      "shutdownGracePeriodByPodPriority: [{priority: 100, shutdownGracePeriodSeconds: 5},"
      " {priority: 0, shutdownGracePeriodSeconds: 10}, {priority: 9999, shutdownGracePeriodSeconds: 5}]"};
  node.run(pod("low"), {.lingers = 1s});
  node.run(pod("long").priority(100), kIgnoresSigterm);
  node.run(pod("short").priority(150).grace(4s), kIgnoresSigterm);
  node.shut_down();
  node.advance(3min);
  EXPECT_THAT(node.timeline("long"), killed(1s, 15s));
  EXPECT_THAT(node.timeline("short"), killed(1s, 5s));
}

TEST(Shutdown, APodThatWasStoppingAlreadyKeepsItsHookAndMeetsTheTiersDeadline) {
  SimulatedNode node{"shutdownGracePeriod: 11s"};
  node.run(pod("db").grace(100s).pre_stop({"hook"}), kHangsEverywhere);
  node.remove("db");
  node.advance(5s);
  node.shut_down();
  node.advance(3min);
  EXPECT_THAT(node.timeline("db"), ElementsAre(kStart, at(0s, "preStop"), at(13s, "SIGTERM"), at(15s, "SIGKILL")));
}

TEST(Shutdown, NothingStartsAndNobodyLeavesItsPlaceMeanwhile) {
  SimulatedNode node;
  node.run(pod("low"), {.lingers = 10s});
  node.run(pod("removed").priority(5));
  node.run(pod("crashes").priority(5), {.runs_for = 3s});
  node.shut_down();

  node.remove("removed");
  node.run(pod("new"));
  node.advance(3min);

  EXPECT_THAT(node.timeline("removed"), ElementsAre(kStart, at(10s, "SIGTERM"), at(10s, "exit")));
  EXPECT_THAT(node.timeline("crashes"), ElementsAre(kStart, at(3s, "exit")));
  EXPECT_THAT(node.timeline("new"), IsEmpty());
  EXPECT_EQ(node.find("new").live.wait_reason->reason, "NodeShutdown");
  EXPECT_THAT(node.leftovers(), IsEmpty());
}

TEST(Shutdown, AProcessThatWillNotDieCostsTheNextTierHalfASecond) {
  SimulatedNode node{"shutdownGracePeriod: 21s"};
  node.run(pod("frozen").grace(10s), {.lingers = kForever, .unkillable = true});
  node.run(pod("db").grace(10s).priority(1), kIgnoresSigterm);
  node.shut_down();
  node.advance(3min);
  EXPECT_THAT(node.timeline("db"), killed(10500ms, 20s));
  EXPECT_FALSE(node.node().shutdown().report()->plan.tiers[0].members[0].stopped);
}

TEST(Shutdown, ANewAgentResumesWithTheOriginalDeadlines) {
  SimulatedNode node{"shutdownGracePeriod: 21s"};
  node.run(pod("low").grace(10s), kIgnoresSigterm);
  node.run(pod("high").grace(10s).priority(1), kIgnoresSigterm);
  node.shut_down();

  node.advance(1s);
  node.crash_agent();
  node.advance(12s);
  node.start_agent();
  node.advance(3min);

  EXPECT_THAT(node.timeline("low"), killed(0s, 10s));
  EXPECT_THAT(node.timeline("high"), killed(13s, 20s));
}

TEST(Shutdown, CancelSparesLaterTiersAndRestartsTheRest) {
  SimulatedNode node;
  node.run(pod("job").restart("Never"));
  node.run(pod("web").priority(1), {.lingers = 10s});
  node.run(pod("db").priority(2));
  node.shut_down();
  node.advance(4s);

  node.cancel();
  node.advance(3min);

  EXPECT_THAT(node.timeline("job"), ElementsAre(kStart, at(0s, "SIGTERM"), at(0s, "exit"), at(10s, "start")));
  EXPECT_THAT(node.timeline("web"), ElementsAre(kStart, at(0s, "SIGTERM"), at(10s, "exit"), at(10s, "start")));
  EXPECT_THAT(node.timeline("db"), ElementsAre(kStart));
}

TEST(Shutdown, AfterABootPodsStartHighestPriorityFirst) {
  for (const bool graceful : {true, false}) {
    SimulatedNode node;
    for (const int priority : {2, 1, 4, 3})
      node.run(pod("p" + std::to_string(priority)).priority(priority).restart("Never"));
    node.set_latency(5ms, 1);
    if (graceful) node.shut_down();
    node.advance(1min);
    const std::size_t before = node.history().size();

    node.reboot();
    node.advance(1s);

    std::vector<std::string> started;
    for (std::size_t index = before; index < node.history().size(); ++index)
      started.push_back(node.history()[index].first);
    EXPECT_THAT(started, ElementsAre("p4", "p3", "p2", "p1"));
    EXPECT_EQ(node.node().pods().size(), 4);
  }
}

}  // namespace
}  // namespace podkeeper::testing
