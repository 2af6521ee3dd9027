// Admission and eviction. The simulated node has 4 cores, 8Gi of memory and 100Gi of disk.
#include <gmock/gmock.h>

#include "tests/simulator/simulated_node.h"

namespace podkeeper::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::int64_t kMi = 1 << 20;
constexpr std::int64_t kGi = 1 << 30;

agent::Levels levels(std::int64_t memory, std::int64_t disk = 50 * kGi) {
  return {{{memory, 8 * kGi}, {disk, 100 * kGi}, {}}};
}

PodBuilder requesting(const std::string& name, const std::string& requests) {
  return pod(name).with("resources", "{requests: {" + requests + "}}");
}

std::vector<std::string> signalled(const SimulatedNode& node) {
  std::vector<std::string> names;
  for (const auto& [name, happening] : node.history()) {
    if (happening.what == "SIGTERM") names.push_back(name);
  }
  return names;
}

TEST(Admission, PodsWaitForRoomAndGetItByPriority) {
  SimulatedNode node{"systemReserved: {cpu: 500m}"};
  node.run(requesting("big", "cpu: 3"));
  node.run(requesting("low", "cpu: 2"));
  node.run(requesting("high", "cpu: 2").priority(10));
  node.run(requesting("vast", "memory: 8Gi"));
  EXPECT_EQ(node.status("low", "reason"), "OutOfcpu");
  EXPECT_THAT(node.status("low", "message"), HasSubstr("cpu, requested: 2000m, used: 3000m, capacity: 3500m"));
  EXPECT_THAT(node.status("vast", "message"), HasSubstr("memory, requested: 8Gi, used: 0, capacity: 7.9Gi"));

  node.remove("big");

  EXPECT_EQ(node.copies_running("high"), 1);
  EXPECT_EQ(node.copies_running("low"), 0);
}

TEST(Admission, AnEditThatCouldNeverStartLeavesTheOldVersionUntilItCan) {
  SimulatedNode node;
  node.run(pod("db"));
  node.run(requesting("db", "cpu: 64"));
  node.run(pod("db").with("envFrom", "[{secretRef: {name: login}}]"));
  node.advance(5s);
  EXPECT_THAT(node.find("db").record().events.back().message, HasSubstr("cannot start: secret \"login\" not found"));

  node.declare(secret("login", "{a: b}"));

  EXPECT_THAT(node.timeline("db"), ElementsAre(at(0s, "start"), at(5s, "SIGTERM"), at(5s, "exit"), at(5s, "start")));
}

TEST(Eviction, GoesByExcessOverTheRequestThenPriorityThenSizeAndSparesCriticalPods) {
  SimulatedNode node{"evictionHard: {memory.available: 100Mi}"};
  node.run(requesting("frugal", "memory: 1Gi").priority(-5));
  node.run(pod("important").priority(100));
  node.run(pod("small"));
  node.run(pod("waiting").priority(-9).with("envFrom", "[{secretRef: {name: missing}}]"));
  node.run(requesting("large", "memory: 100Mi"));
  node.run(pod("critical").priority_class("system-cluster-critical"));

  for (int round = 0; round < 6; ++round) {
    node.survey(levels(50 * kMi), {{"frugal", {900 * kMi}},
                                   {"important", {3 * kGi}},
                                   {"small", {10 * kMi}},
                                   {"large", {500 * kMi}},
                                   {"critical", {3 * kGi}}});
    node.advance(10s);
  }

  EXPECT_THAT(signalled(node), ElementsAre("large", "small", "important", "frugal"));
  EXPECT_EQ(node.node().evictor().evictions(), 4);
}

TEST(Eviction, IsANormalStopOfOnePodAtATimeWhichComesBackAfterThePressure) {
  SimulatedNode node;
  node.run(pod("batch").pre_stop({"hook"}), {.lingers = 20s, .hook_takes = 5s});
  node.run(pod("db").priority(1));

  for (int tick = 0; tick < 40; ++tick) {
    node.survey(levels(tick < 3 ? 50 * kMi : kGi));
    if (tick == 5) {
      EXPECT_EQ(node.status("batch", "reason"), "Evicted");
      EXPECT_THAT(node.status("batch", "message"), HasSubstr("memory. Threshold quantity: 100Mi, available: 50Mi."));
      node.run(pod("newcomer"));
      node.run(requesting("modest", "memory: 1Mi"));
      EXPECT_EQ(node.status("newcomer", "reason"), "MemoryPressure");
      EXPECT_EQ(node.copies_running("modest"), 1);
    }
    node.advance(10s);
  }

  EXPECT_THAT(node.timeline("batch"),
              ElementsAre(at(0s, "start"), at(0s, "preStop"), at(5s, "SIGTERM"), at(25s, "exit"), at(320s, "start")));
  EXPECT_THAT(node.timeline("db"), ElementsAre(at(0s, "start")));
  EXPECT_EQ(node.volumes_cleared(), 1);
}

TEST(Eviction, ASoftThresholdWaitsItsPeriodAndTheGraceCanBeCapped) {
  SimulatedNode node{
      "{evictionSoft: {nodefs.available: 20%}, evictionSoftGracePeriod: {nodefs.available: 30s}, "
      "evictionMaxPodGracePeriod: 5}"};
  node.run(pod("web"), {.lingers = kForever});

  for (const std::int64_t free : {15, 15, 25, 15, 15, 15, 15}) {
    node.survey(levels(kGi, free * kGi));
    node.advance(10s);
  }

  EXPECT_THAT(node.timeline("web"), ElementsAre(at(0s, "start"), at(60s, "SIGTERM"), at(65s, "SIGKILL")));
}

TEST(Eviction, APodThatOutgrowsItsOwnLimitStartsAfresh) {
  SimulatedNode node;
  node.run(pod("cache").spec("volumes", "[{name: v, emptyDir: {sizeLimit: 1Mi}}]"));
  node.run(pod("chatty").with("resources", "{limits: {ephemeral-storage: 1Mi}}"));
  node.run(pod("tidy").spec("volumes", "[{name: v, emptyDir: {sizeLimit: 1Mi}}]"));

  node.survey(
      levels(kGi),
      {{"cache", {.volumes = {{"v", kMi + 1}}}}, {"chatty", {.disk = {2 * kMi}}}, {"tidy", {.volumes = {{"v", kMi}}}}});

  EXPECT_THAT(signalled(node), ElementsAre("cache", "chatty"));
  EXPECT_EQ(node.copies_running("cache"), 1);
}

TEST(Eviction, AJobThatOutgrowsItsOwnLimitStaysFailed) {
  SimulatedNode node;
  node.run(pod("job").restart("Never").with("resources", "{limits: {ephemeral-storage: 1Mi}}"));

  node.survey(levels(kGi), {{"job", {.disk = {2 * kMi}}}});
  node.reboot();

  EXPECT_THAT(node.timeline("job"), ElementsAre(at(0s, "start"), at(0s, "SIGTERM"), at(0s, "exit")));
  EXPECT_EQ(node.status("job", "phase") + " " + node.status("job", "reason"), "Failed Evicted");
  EXPECT_GE(node.volumes_cleared(), 1);
}

TEST(Eviction, ByDefaultADiskThatSomethingElseFilledStopsNoPod) {
  for (const bool chosen : {false, true}) {
    SimulatedNode node{chosen ? "evictionHard: {nodefs.available: 10%}" : ""};
    node.run(pod("db"));

    node.survey(levels(kGi, 6 * kGi), {{"db", {.disk = {3 * kGi}}}});
    node.run(pod("newcomer"));
    EXPECT_EQ(node.copies_running("db") + node.copies_running("newcomer"), chosen ? 0 : 2);

    node.survey(levels(kGi, 4 * kGi), {{"db", {.disk = {5 * kGi}}}});
    EXPECT_EQ(node.status("db", "reason"), "Evicted");
  }
}

agent::PodUsage in_volume(std::int64_t bytes) { return {.disk = {bytes}, .volumes = {{"v", bytes}}}; }

// Who is evicted first. Each pod has a higher priority than those before it.
std::string first_victim(const agent::Levels& now, const std::vector<agent::PodUsage>& usages) {
  SimulatedNode node;
  std::map<std::string, agent::PodUsage> by_name;
  for (const agent::PodUsage& usage : usages) {
    const std::string name = "p" + std::to_string(by_name.size());
    node.run(pod(name).priority(std::ssize(by_name)));
    by_name[name] = usage;
  }
  node.survey(now, by_name);
  return signalled(node).empty() ? "none" : signalled(node).front();
}

TEST(Eviction, ByDefaultOnlyAPodWhoseEvictionReallyHelpsIsChosen) {
  const agent::PodUsage tiny{.memory = 2 * kMi, .disk = {8192}};
  const agent::Levels small_disk{{{kGi, 8 * kGi}, {9 * kMi, 100 * kMi}, {}}};
  EXPECT_EQ(first_victim(small_disk, {tiny, {.disk = {1700000}}}), "none");
  EXPECT_EQ(first_victim(small_disk, {tiny, {.disk = {40 * kMi}}}), "p1");
  // The threshold has only just been crossed, and the disk is wholly full.
  for (const std::int64_t free : {10 * kGi - kMi, std::int64_t{0}})
    EXPECT_EQ(first_victim(levels(kGi, free), {tiny, in_volume(50 * kMi)}), "none");

  const agent::Levels three_short = levels(kGi, 7 * kGi);
  EXPECT_EQ(first_victim(three_short, {tiny, in_volume(2 * kGi), in_volume(4 * kGi), in_volume(9 * kGi)}), "p2");
  EXPECT_EQ(first_victim(three_short, {in_volume(kGi / 2), in_volume(2 * kGi), in_volume(2 * kGi)}), "p1");

  EXPECT_EQ(first_victim(levels(50 * kMi), {tiny, tiny}), "none");
  EXPECT_EQ(first_victim(levels(50 * kMi), {tiny, {.memory = kGi}}), "p1");
}

TEST(Eviction, AShutdownKeepsVolumesAndEvictsNothing) {
  SimulatedNode node;
  node.run(pod("job").restart("Never"), {.lingers = 20s});
  node.shut_down();

  node.survey(levels(0));
  node.advance(1min);
  node.reboot();

  EXPECT_EQ(node.node().evictor().evictions(), 0);
  EXPECT_EQ(node.volumes_cleared(), 0);
  EXPECT_EQ(node.find("job").record().containers.at(0).current.value().run, 1);
}

}  // namespace
}  // namespace podkeeper::testing
