// Random nodes and random histories. A failure names its seed; PODKEEPER_SEED=N runs that one alone.
#include <gmock/gmock.h>

#include "base/os/host.h"
#include "tests/simulator/fixture.h"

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
  Duration lower_tiers_done{};
  std::int64_t lower_priority = INT64_MIN;
  for (const shutdown::Tier& tier : plan.tiers) {
    EXPECT_GT(tier.members.front().priority, std::exchange(lower_priority, tier.members.back().priority));
    Duration done = lower_tiers_done;
    for (const shutdown::Member& member : tier.members) {
      const auto timeline = node.timeline(member.name);
      ASSERT_GE(timeline.size(), 3) << member.name;
      EXPECT_GE(timeline[1].time, lower_tiers_done) << member.name << " was touched in the turn of a lower tier";
      EXPECT_EQ(count_of(timeline, "start"), 1);
      EXPECT_EQ(count_of(timeline, "SIGTERM"), 1);
      EXPECT_LE(count_of(timeline, "preStop"), 1);
      if (timeline.back().what == "SIGKILL") {
        EXPECT_GE(timeline.back().time - timeline[timeline.size() - 2].time, 2s) << member.name;
      }
      // An agent that was away may begin a tier late, and its pods then keep their grace too.
      done = std::max(done, std::min(timeline.back().time, plan.automatic ? tier.deadline : kForever));
    }
    lower_tiers_done = done;
  }
  EXPECT_THAT(node.leftovers(), IsEmpty());
}

TEST(Property, AShutdownKeepsItsOrderItsBudgetAndItsPromises) {
  for_each_seed(300, [](Dice& dice, unsigned seed) {
    SimulatedNode node{random_settings(dice)};
    fill(node, dice);
    const shutdown::Plan plan = node.node().shutdown().plan();
    node.set_latency(dice.up_to(5ms), seed);

    node.shut_down();
    node.advance(plan.budget);

    ASSERT_TRUE(node.node().shutdown().report()->ended);
    expect_orderly_stop(node, plan);
    for (const shutdown::Tier& tier : node.node().shutdown().report()->plan.tiers) {
      for (const shutdown::Member& member : tier.members) {
        const auto killed = member.traces.at(0).killed;
        if (!killed) continue;
        EXPECT_GE(*killed - *tier.began, member.assured - 200ms) << member.name;
        const Instant budget_ends = node.node().shutdown().report()->began + plan.budget - shutdown::kMargin;
        EXPECT_TRUE(!plan.automatic || *killed >= std::min(*tier.began + member.grace, budget_ends)) << member.name;
        EXPECT_LE(*killed - *tier.began, member.grace + 2s + 200ms) << member.name;
      }
    }
  });
}

TEST(Property, AShutdownKeepsItsOrderThroughAgentCrashes) {
  for_each_seed(200, [](Dice& dice, unsigned seed) {
    SimulatedNode node{random_settings(dice)};
    fill(node, dice);
    const shutdown::Plan plan = node.node().shutdown().plan();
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

struct Starter {
  std::string name;
  int priority;
  Duration takes;  // To be ready.
};

// Checked against what the processes saw.
void expect_orderly_start(const SimulatedNode& node, const std::vector<Starter>& starters, Duration began) {
  constexpr Duration kSlack = 500ms;  // For latency.
  const auto start_of = [&](const Starter& starter) { return node.timeline(starter.name).back().time; };
  for (const Starter& starter : starters) {
    ASSERT_EQ(count_of(node.timeline(starter.name), "start"), 2) << starter.name;
    Duration due = began;
    for (const Starter& other : starters) {
      if (other.priority > starter.priority)
        due = std::max(due, start_of(other) + std::min<Duration>(other.takes, 30s));
    }
    due = std::min(due, began + 2min);
    EXPECT_GE(start_of(starter), due - kSlack) << starter.name;
    EXPECT_LE(start_of(starter), due + kSlack) << starter.name;
  }
}

TEST(Property, AStartUpKeepsItsOrderAndItsLimitsThroughAgentCrashes) {
  for_each_seed(300, [](Dice& dice, unsigned seed) {
    SimulatedNode node;
    std::vector<Starter> starters;
    for (int count = 1 + dice.below(10); count > 0; --count) {
      const Starter& starter = starters.emplace_back(
          Starter{"pod" + std::to_string(count), dice.below(8), 1s * dice.below(dice.one_in(2) ? 10 : 90)});
      node.run(pod_ready_after(starter.takes, starter.name).priority(starter.priority));
    }
    node.set_latency(5ms, seed);
    const int way = dice.below(3);
    if (way > 0) node.shut_down();
    node.advance(3min);

    const Duration began = node.now();
    way == 2 ? node.cancel() : node.reboot();
    for (int crashes = dice.below(4); crashes > 0; --crashes) {
      node.advance(200ms + dice.up_to(40s));
      node.crash_agent();
      node.start_agent();
    }
    node.advance(3min);

    expect_orderly_start(node, starters, began);
  });
}

void disturb(SimulatedNode& node, Dice& dice, const std::string& name) {
  switch (dice.below(8)) {
    case 0: return node.kill_shim(name);
    case 1: return node.agent_runs() ? node.shut_down() : node.start_agent();
    case 2:
    case 3: return node.agent_runs() ? node.cancel() : node.start_agent();
    case 4:
    case 5: return node.agent_runs() ? node.crash_agent() : node.start_agent();
    case 6: return node.set_disk_full(dice.one_in(2));
    default:
      if (dice.one_in(3)) node.reboot();
  }
}

// Returns whether the pod is declared afterwards.
bool do_something(SimulatedNode& node, Dice& dice, const std::string& name, bool declared) {
  if (!dice.one_in(3)) {
    disturb(node, dice, name);
    return declared;
  }
  const bool wanted = !dice.one_in(4);
  wanted ? node.run(random_pod(dice, name), random_program(dice)) : node.remove(name);
  return wanted;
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

TEST(Property, NoAppEverStartsBeforeItsInitContainersUnderTheSameShim) {
  for_each_seed(300, [](Dice& dice, unsigned seed) {
    SimulatedNode node;
    node.set_latency(5ms, seed);
    for (const char* init : {"web/a", "web/c"})
      node.set_program(init, {.runs_for = dice.up_to(dice.one_in(2) ? 10ms : 5s)});
    node.set_program("web/b", {.runs_for = dice.up_to_or_forever(1min), .lingers = dice.up_to(3s)});
    node.run(pod("web").init("a", {"a"}).sidecar("b", {"b"}).init("c", {"c"}),
             {.runs_for = dice.up_to_or_forever(1min)});
    for (int steps = 0; steps < 30; ++steps) {
      disturb(node, dice, "web");
      if (node.agent_runs() && dice.one_in(10)) node.survey({{{dice.below(2) << 30, 1 << 30}}});
      node.advance(dice.up_to(dice.one_in(2) ? 15ms : 8s));
    }

    node.set_disk_full(false);
    if (!node.agent_runs()) node.start_agent();
    node.cancel();
    node.advance(6min);
    node.survey({});
    const Duration healed = node.now();
    node.advance(20min);

    EXPECT_THAT(node.premature_starts(), IsEmpty());
    EXPECT_LE(node.most_copies_ever(), 1);
    const auto timeline = node.timeline("web");
    const auto is_recent_start = [&](const Happening& event) { return event.what == "start" && event.time >= healed; };
    EXPECT_TRUE(node.find("web").record().containers.back().running() ||
                std::ranges::any_of(timeline, is_recent_start));
  });
}

}  // namespace
}  // namespace podkeeper::testing
