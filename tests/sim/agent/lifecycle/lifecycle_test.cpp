#include <gmock/gmock.h>

#include "agent/lifecycle/pod_status.h"
#include "tests/simulator/fixture.h"
#include "tests/simulator/simulated_node.h"

namespace podkeeper::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::vector<std::int64_t> start_seconds(const SimulatedNode& node, const std::string& name) {
  std::vector<std::int64_t> times;
  for (const Happening& happening : node.timeline(name)) {
    if (happening.what == "start") times.push_back(happening.time / 1s);
  }
  return times;
}

TEST(PodStop, SignalAndKillComeWhenTheKubeletSendsThem) {
  struct Case {
    Duration grace;
    std::optional<Duration> hook;
    Duration signal;
    Duration kill;
  };
  for (const auto& [grace, hook, signal, kill] :
       {Case{30s, {}, 0s, 30s}, Case{30s, 10s, 10s, 30s}, Case{30s, 29s, 29s, 31s}, Case{30s, kForever, 30s, 32s},
        Case{10s, kForever, 10s, 12s}, Case{1s, {}, 0s, 2s}, Case{0s, {}, 0s, 2s}, Case{0s, kForever, 1s, 3s}}) {
    SimulatedNode node;
    PodBuilder db = pod("db").grace(grace);
    node.run(hook ? db.pre_stop({"hook"}) : db, {.lingers = kForever, .hook_takes = hook.value_or(0s)});

    node.remove("db");
    node.advance(1min);

    std::vector expected{kStart, at(signal, "SIGTERM"), at(kill, "SIGKILL")};
    if (hook) expected.insert(expected.begin() + 1, at(0s, "preStop"));
    EXPECT_THAT(node.timeline("db"), ElementsAreArray(expected));
    EXPECT_THAT(node.leftovers(), IsEmpty());
  }
}

TEST(PodStop, GraceIsThirtySecondsByDefault) {
  SimulatedNode node;
  node.run(pod("db"), kIgnoresSigterm);
  node.remove("db");
  node.advance(1min);
  EXPECT_THAT(node.timeline("db"), ElementsAre(kStart, at(0s, "SIGTERM"), at(30s, "SIGKILL")));
}

TEST(PodStop, SleepHookEndsWithItsContainer) {
  SimulatedNode node;
  node.run(pod("slow").pre_stop_sleep(20s));
  node.run(pod("quick").pre_stop_sleep(20s), {.runs_for = 5s});
  node.remove("slow");
  node.remove("quick");

  node.advance(20s);

  EXPECT_THAT(node.timeline("slow"), ElementsAre(kStart, at(20s, "SIGTERM"), at(20s, "exit")));
  EXPECT_THAT(node.timeline("quick"), ElementsAre(kStart, at(5s, "exit")));
  EXPECT_THAT(node.leftovers(), IsEmpty());
}

TEST(PodStop, AgentCrashNeitherRepeatsTheHookNorMovesTheDeadline) {
  SimulatedNode node;
  node.run(pod("db").pre_stop({"hook"}), {.lingers = kForever, .hook_takes = 10s});
  node.set_disk_full(true);
  node.remove("db");

  node.advance(4s);
  node.crash_agent();
  node.advance(2s);
  node.start_agent();
  node.advance(1min);

  EXPECT_THAT(node.timeline("db"), ElementsAre(kStart, at(0s, "preStop"), at(10s, "SIGTERM"), at(30s, "SIGKILL")));
}

TEST(Restart, BackOffDoublesUpToFiveMinutes) {
  SimulatedNode node;
  node.run(pod("flaky"), {.runs_for = 0s, .exit_code = 1});
  node.advance(1000s);
  EXPECT_THAT(start_seconds(node, "flaky"), ElementsAre(0, 0, 10, 30, 70, 150, 310, 610, 910));
}

TEST(Restart, ALongRunResetsTheBackOff) {
  SimulatedNode node;
  node.run(pod("steady"), {.runs_for = 601s});
  node.advance(2000s);
  EXPECT_THAT(start_seconds(node, "steady"), ElementsAre(0, 601, 1202, 1803));
}

TEST(Restart, BackOffHasASettableCapAndSurvivesTheAgent) {
  SimulatedNode node{"crashLoopBackOff: {maxContainerRestartPeriod: 25s}"};
  node.run(pod("flaky"), {.runs_for = 0s});
  node.advance(15s);
  node.crash_agent();
  node.start_agent();
  node.advance(70s);
  EXPECT_THAT(start_seconds(node, "flaky"), ElementsAre(0, 0, 10, 30, 55, 80));
}

TEST(Restart, PolicyAndExitCodeDecideThePhase) {
  for (const auto& [policy, code, phase] :
       {std::tuple{"Always", 0, "Running"}, std::tuple{"OnFailure", 0, "Succeeded"},
        std::tuple{"OnFailure", 1, "Running"}, std::tuple{"Never", 0, "Succeeded"}, std::tuple{"Never", 1, "Failed"}}) {
    SimulatedNode node;
    node.run(pod("job").restart(policy), {.runs_for = 1s, .exit_code = code});
    node.advance(5s);
    EXPECT_EQ(agent::pod_phase(node.find("job")), phase) << policy << " " << code;
    EXPECT_EQ(node.leftovers().empty(), std::string{phase} != "Running");
  }
}

TEST(Restart, AFinishedPodStaysSoUntilItsFileChanges) {
  SimulatedNode node;
  node.run(pod("job").restart("Never"), {.runs_for = 1s});
  node.advance(5s);
  node.shut_down();
  node.reboot();
  node.advance(5s);
  node.run(pod("job").restart("Never").version(2));
  EXPECT_THAT(start_seconds(node, "job"), ElementsAre(0, 10));
}

TEST(Restart, APodLostWithItsShimFollowsItsPolicy) {
  SimulatedNode node;
  node.run(pod("server"));
  node.run(pod("job").restart("Never"));
  node.kill_shim("server");
  node.kill_shim("job");
  EXPECT_EQ(node.copies_running("server"), 1);
  EXPECT_EQ(agent::pod_phase(node.find("job")), "Failed");
}

TEST(Restart, AnExitCodeIsKeptByTheShimUntilTheDiskHasIt) {
  SimulatedNode node;
  node.run(pod("job").restart("Never"), {.runs_for = 1s, .exit_code = 7});
  node.set_disk_full(true);
  node.advance(5s);
  node.crash_agent();
  node.set_disk_full(false);
  node.start_agent();
  EXPECT_EQ(node.find("job").container(0).current->exit_code, 7);
  EXPECT_THAT(node.leftovers(), IsEmpty());
}

TEST(Replace, TheOldVersionIsGoneBeforeTheLatestStarts) {
  SimulatedNode node;
  node.run(pod("db"), {.lingers = 7s});
  node.run(pod("db").version(2));
  node.run(pod("db").version(3));
  node.advance(1min);
  EXPECT_THAT(node.timeline("db"), ElementsAre(kStart, at(0s, "SIGTERM"), at(7s, "exit"), at(7s, "start")));
}

TEST(Replace, APodThatCameBackAfterACancelIsStillWaitedFor) {
  SimulatedNode node;
  node.run(pod("db").restart("OnFailure"), {.lingers = 2s});
  node.shut_down();
  node.advance(5s);
  node.cancel();
  node.run(pod("db").restart("OnFailure").version(2));
  node.advance(5s);
  EXPECT_THAT(start_seconds(node, "db"), ElementsAre(0, 5, 7));
}

TEST(Replace, APodIsNotGivenUpForAVersionThatCannotStart) {
  SimulatedNode node;
  node.run(pod("db"));
  node.run(pod("db").with("image", "hots"));
  node.run(pod("db").priority_class("gold"));
  EXPECT_THAT(node.find("db").record().events.back().message, HasSubstr("the edited one cannot start"));
  node.advance(1s);
  node.set_disk_full(true);
  node.declare(priority_class("gold", 1));
  node.advance(5s);
  node.set_disk_full(false);
  node.advance(5s);
  EXPECT_THAT(node.timeline("db"),
              ElementsAre(kStart, at(0s, "pull"), at(7s, "SIGTERM"), at(7s, "exit"), at(7s, "start")));
}

TEST(Admission, ScarceRoomGoesByPriorityAndAnEditedPodKeepsItsPlace) {
  SimulatedNode node{"maxPods: 1"};
  node.declare(pod("a").yaml() + "---\n" + pod("b").priority(5).yaml() + "---\n" + pod("c").yaml());
  node.run(pod("d").priority(9));
  node.run(pod("b").priority(5).version(2));
  EXPECT_THAT(start_seconds(node, "b"), ElementsAre(0, 0));
  node.remove("b");
  EXPECT_THAT(node.timeline("d"), ElementsAre(kStart));
  EXPECT_THAT(node.timeline("a"), IsEmpty());
}

TEST(Admission, ADeclaredPortIsTheHostsAndHasOneUser) {
  SimulatedNode node;
  node.run(pod("first").with("ports", "[{containerPort: 80}]"));
  node.run(pod("udp").with("ports", "[{containerPort: 80, protocol: UDP}]"));
  node.run(pod("second").with("ports", "[{containerPort: 80}]"));
  EXPECT_EQ(node.find("second").live.wait_reason->message, "The host's port 80/TCP is taken by the pod first");
  EXPECT_EQ(node.copies_running("udp"), 1);
  node.remove("first");
  EXPECT_EQ(node.copies_running("second"), 1);
}

TEST(Replace, RecordsOfRemovedPodsDoNotPileUp) {
  SimulatedNode node;
  for (int number = 0; number < 50; ++number) {
    node.run(pod("pod" + std::to_string(number)));
    node.remove("pod" + std::to_string(number));
    node.advance(1s);
  }
  EXPECT_EQ(node.node().pods().size(), 10);
}

TEST(Admission, APodWaitsForItsClassAndKeepsItsPriorityWithoutIt) {
  SimulatedNode node;
  node.declare(priority_class("database", 500));
  node.run(pod("db").priority_class("databse"));
  node.advance(5s);
  EXPECT_THAT(node.find("db").live.wait_reason->message,
              HasSubstr("\"databse\", which no manifest defines; did you mean \"database\"?"));

  node.declare(priority_class("databse", 700));
  node.remove("databse", "PriorityClass");

  EXPECT_THAT(node.timeline("db"), ElementsAre(at(5s, "start")));
  EXPECT_EQ(node.find("db").record().priority, 700);
}

TEST(Admission, PrioritiesComeFromClassesDefaultsAndNumbers) {
  SimulatedNode node;
  node.run(pod("plain"));
  node.run(pod("numbered").priority(-5));
  node.run(pod("cluster").priority_class("system-cluster-critical"));
  node.run(pod("node").priority_class("system-node-critical"));
  EXPECT_EQ(node.find("plain").record().priority, 0);

  node.declare(priority_class("high", 90, true) + "---\n" + priority_class("low", 40, true));

  EXPECT_EQ(node.find("plain").record().priority, 40);
  node.remove("low", "PriorityClass");
  node.remove("high", "PriorityClass");
  EXPECT_EQ(node.find("plain").record().priority, 90);
  EXPECT_THAT(node.timeline("plain"), ElementsAre(kStart));
  EXPECT_EQ(node.find("numbered").record().priority, -5);
  EXPECT_EQ(node.find("cluster").record().priority, 2000000000);
  EXPECT_EQ(node.find("node").record().priority, 2000001000);
}

TEST(Admission, APodBeyondMaxPodsWaitsForRoom) {
  SimulatedNode node{"maxPods: 1"};
  node.run(pod("first"), {.lingers = 3s});
  node.run(pod("second"));
  EXPECT_EQ(node.find("second").live.wait_reason->reason, "OutOfpods");
  node.remove("first");
  node.advance(1min);
  EXPECT_THAT(node.timeline("second"), ElementsAre(at(3s, "start")));
}

TEST(Admission, NothingStartsUntilItIsRecorded) {
  SimulatedNode node;
  node.set_disk_full(true);
  node.run(pod("db"));
  node.advance(5s);
  EXPECT_THAT(to_text(agent::pod_document(node.find("db"), "node", "")), HasSubstr("No space left on device"));
  node.set_disk_full(false);
  node.advance(5s);
  EXPECT_THAT(node.timeline("db"), ElementsAre(at(6s, "start")));
}

TEST(Admission, WhatWeCannotHonourKeepsThePodFromStarting) {
  SimulatedNode node;
  node.run(pod("image").with("image", "Nginx"));
  node.run(pod("restricted").spec("runtimeClassName", "gvisor"));
  node.run(pod("harmless").spec("schedulerName", "other"));
  EXPECT_THAT(node.find("image").live.wait_reason->message, HasSubstr("\"Nginx\""));
  EXPECT_THAT(node.find("restricted").live.wait_reason->message, HasSubstr("spec.runtimeClassName is not supported"));
  EXPECT_THAT(node.history(), ElementsAre(std::pair{"harmless", kStart}));
}

}  // namespace
}  // namespace podkeeper::testing
