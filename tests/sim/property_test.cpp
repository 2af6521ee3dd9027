// Random nodes and random histories. A failure names its seed; PODKEEPER_SEED=N runs that one alone.
#include <gmock/gmock.h>

#include "base/host.h"
#include "tests/sim/simulated_node.h"

namespace podkeeper::testing {
namespace {

using ::testing::IsEmpty;

class Dice {
 public:
  explicit Dice(unsigned seed) : random_{seed} {}
  int below(int bound) { return static_cast<int>(random_() % bound); }
  bool one_in(int odds) { return below(odds) == 0; }
  Duration up_to(Duration longest) { return 1ms * below(static_cast<int>(longest / 1ms) + 1); }
  Duration up_to_or_forever(Duration longest) { return one_in(3) ? kForever : up_to(longest); }

 private:
  std::mt19937 random_;
};

void for_each_seed(unsigned count, const std::function<void(Dice&, unsigned)>& check) {
  const auto only = parse_integer(environment_variable("PODKEEPER_SEED"));
  for (unsigned seed = only.value_or(1); seed <= only.value_or(count) && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice{seed};
    check(dice, seed);
  }
}

std::string random_settings(Dice& dice) {
  const int total = 3 + dice.below(dice.one_in(2) ? 15 : 150);
  std::string budget = "shutdownGracePeriod: " + std::to_string(total) + "s\n";
  if (dice.one_in(2)) return budget;
  if (dice.one_in(3))
    return budget + "shutdownGracePeriodCriticalPods: " + std::to_string(1 + dice.below(total)) + "s\n";
  std::string list = "shutdownGracePeriodByPodPriority:\n";
  for (int priority = dice.below(3), seconds = 3 + dice.below(20); priority < 8;
       priority += 1 + dice.below(3), seconds = dice.below(20)) {
    list +=
        "- {priority: " + std::to_string(priority) + ", shutdownGracePeriodSeconds: " + std::to_string(seconds) + "}\n";
  }
  return list;
}

PodBuilder random_pod(Dice& dice, const std::string& name) {
  const int grace = dice.below(dice.one_in(2) ? 5 : 60);
  PodBuilder built = pod(name).grace(1s * grace).priority(dice.one_in(8) ? 2000000000 : dice.below(9) - 1);
  if (dice.one_in(3)) built.restart("OnFailure");
  if (dice.one_in(3)) return built.pre_stop({"hook"});
  return dice.one_in(3) ? built.pre_stop_sleep(1s * dice.below(grace + 1)) : built;
}

Program random_program(Dice& dice) {
  return {.lingers = dice.up_to_or_forever(40s), .hook_takes = dice.up_to_or_forever(40s)};
}

void fill(SimulatedNode& node, Dice& dice) {
  for (int count = 1 + dice.below(10); count > 0; --count)
    node.run(random_pod(dice, "pod" + std::to_string(count)), random_program(dice));
}

int count_of(const std::vector<Happening>& timeline, const std::string& what) {
  return static_cast<int>(std::ranges::count(timeline, what, &Happening::what));
}

// Checked against what the processes saw, and not against the report.
void expect_orderly_stop(const SimulatedNode& node, const shutdown::Plan& plan) {
  Duration lower_tiers_empty{};
  std::int64_t lower_priority = INT64_MIN;
  for (const shutdown::Tier& tier : plan.tiers) {
    EXPECT_GT(tier.members.front().priority, std::exchange(lower_priority, tier.members.back().priority));
    Duration empty = lower_tiers_empty;
    for (const shutdown::Member& member : tier.members) {
      const auto timeline = node.timeline(member.name);
      ASSERT_GE(timeline.size(), 3) << member.name;
      EXPECT_GE(timeline[1].time, lower_tiers_empty) << member.name << " was touched while a lower tier still ran";
      EXPECT_EQ(count_of(timeline, "start"), 1);
      EXPECT_EQ(count_of(timeline, "SIGTERM"), 1);
      EXPECT_LE(count_of(timeline, "preStop"), 1);
      if (timeline.back().what == "SIGKILL") {
        EXPECT_GE(timeline.back().time - timeline[timeline.size() - 2].time, 2s) << member.name;
      }
      empty = std::max(empty, timeline.back().time);
    }
    lower_tiers_empty = empty;
  }
  EXPECT_THAT(node.leftovers(), IsEmpty());
}

TEST(Property, AShutdownKeepsItsOrderItsBudgetAndItsPromises) {
  for_each_seed(300, [](Dice& dice, unsigned seed) {
    SimulatedNode node{random_settings(dice)};
    fill(node, dice);
    const shutdown::Plan plan = node.node().plan_shutdown();
    node.set_latency(dice.up_to(5ms), seed);

    node.shut_down();
    node.advance(plan.budget);

    ASSERT_TRUE(node.node().shutdown_report()->ended);
    expect_orderly_stop(node, plan);
    for (const shutdown::Tier& tier : node.node().shutdown_report()->plan.tiers) {
      for (const shutdown::Member& member : tier.members) {
        const auto killed = member.traces.at(0).killed;
        if (!killed) continue;
        EXPECT_GE(*killed - *tier.began, member.assured - 200ms) << member.name;
        EXPECT_LE(*killed - *tier.began, member.grace + 2s + 200ms) << member.name;
      }
    }
  });
}

TEST(Property, AShutdownKeepsItsOrderThroughAgentCrashes) {
  for_each_seed(200, [](Dice& dice, unsigned seed) {
    SimulatedNode node{random_settings(dice)};
    fill(node, dice);
    const shutdown::Plan plan = node.node().plan_shutdown();
    node.set_latency(5ms, seed);

    node.shut_down();
    node.advance(10ms);
    for (int crashes = 0; crashes < 4; ++crashes) {
      node.advance(dice.up_to(dice.one_in(2) ? 10ms : plan.budget / 4));
      node.crash_agent();
      node.advance(dice.up_to(3s));
      node.start_agent();
    }
    node.advance(10min);

    expect_orderly_stop(node, plan);
  });
}

// Returns whether the pod is declared afterwards.
bool do_something(SimulatedNode& node, Dice& dice, const std::string& name, bool declared) {
  switch (dice.below(12)) {
    case 0: node.remove(name); return false;
    case 1: node.kill_shim(name); break;
    case 2: node.agent_runs() ? node.shut_down() : node.start_agent(); break;
    case 3:
    case 4: node.agent_runs() ? node.cancel() : node.start_agent(); break;
    case 5:
    case 6: node.agent_runs() ? node.crash_agent() : node.start_agent(); break;
    case 7: node.set_disk_full(dice.one_in(2)); break;
    case 8:
      if (dice.one_in(3)) node.reboot();
      break;
    default: node.run(random_pod(dice, name), random_program(dice)); return true;
  }
  return declared;
}

TEST(Property, NoPodEverRunsTwiceAndAHealedNodeConverges) {
  for_each_seed(300, [](Dice& dice, unsigned seed) {
    SimulatedNode node;
    node.set_latency(5ms, seed);
    std::map<std::string, bool> declared;
    for (int steps = 0; steps < 40; ++steps) {
      const std::string name = "pod" + std::to_string(dice.below(3));
      declared[name] = do_something(node, dice, name, declared[name]);
      node.advance(dice.up_to(dice.one_in(2) ? 15ms : 20s));
    }

    node.set_disk_full(false);
    if (!node.agent_runs()) node.start_agent();
    node.cancel();
    node.advance(20min);

    EXPECT_LE(node.most_copies_ever(), 1);
    for (const auto& [name, wanted] : declared) {
      // A pod that exited cleanly just as its agent lost track of a shutdown may count as finished.
      EXPECT_EQ(node.copies_running(name), wanted && !node.find(name).completed() ? 1 : 0) << name;
      node.remove(name);
    }
    node.advance(2min);
    EXPECT_THAT(node.leftovers(), IsEmpty());
  });
}

}  // namespace
}  // namespace podkeeper::testing
