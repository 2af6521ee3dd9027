#include <gmock/gmock.h>

#include "tests/simulator/fixture.h"

namespace podkeeper::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

class StartUp : public ::testing::Test {
 protected:
  void run_three_tiers() {
    node.run(pod("web"));
    node.run(pod_ready_after(4s, "api").priority(10));
    node.run(pod_ready_after(7s, "db").priority(100));
    node.run(pod_ready_after(2s, "cache").priority(100));
    node.advance(1min);
  }
  static auto three_tiers_in_order() {
    return UnorderedElementsAre(at(0s, "db"), at(0s, "cache"), at(7s, "api"), at(11s, "web"));
  }

  void run_pod_that_is_never_ready(const std::string& name, int priority) {
    node.set_verdict(name, agent::ProbeKind::kReadiness, agent::ProbeResult::Verdict::kFailed);
    node.run(pod_ready_after(0s, name).priority(priority));
  }

  // Later starts are counted from now.
  void mark() {
    marked_at_ = node.now();
    seen_ = node.history().size();
  }
  std::vector<Happening> starts() const {
    std::vector<Happening> found;
    for (const auto& [name, happening] : node.history() | std::views::drop(seen_)) {
      if (happening.what == "start") found.push_back(at(happening.time - marked_at_, name));
    }
    return found;
  }
  std::vector<std::string> messages(const std::string& name, const std::string& reason) const {
    std::vector<std::string> found;
    for (const agent::Event& event : node.find(name).record().events) {
      if (event.reason == reason) found.push_back(event.message);
    }
    return found;
  }

  SimulatedNode node;

 private:
  Duration marked_at_{};
  std::size_t seen_ = 0;
};

TEST_F(StartUp, AfterAPowerCutATierStartsWhenTheOneAboveIsReady) {
  run_three_tiers();
  mark();
  node.reboot();
  node.advance(1s);
  EXPECT_EQ(node.status("web", "containerStatuses.0.state.waiting.reason"), "AwaitingHigherPriority");
  node.advance(1min);

  EXPECT_THAT(starts(), three_tiers_in_order());
  EXPECT_THAT(messages("api", "AwaitingHigherPriority"), ElementsAre(::testing::EndsWith("to be ready")));
  EXPECT_THAT(messages("db", "AwaitingHigherPriority"), IsEmpty());
}

TEST_F(StartUp, SoItDoesAfterAShutdownIsCancelled) {
  run_three_tiers();
  node.shut_down();
  mark();
  node.cancel();
  node.advance(1min);
  EXPECT_THAT(starts(), three_tiers_in_order());
}

TEST_F(StartUp, ASoftRebootIsABootAndEndsAShutdownByCommand) {
  run_three_tiers();
  node.shut_down();
  mark();
  node.soft_reboot();
  node.advance(1min);
  EXPECT_THAT(starts(), three_tiers_in_order());
}

TEST_F(StartUp, APodThatIsStillStoppingAtTheCancelIsWaitedForUntilItIsBack) {
  node.run(pod("web"));
  node.run(pod_ready_after(3s, "db").priority(100), {.lingers = 10s});
  node.advance(1min);
  node.shut_down();
  node.advance(4s);
  mark();
  node.cancel();
  node.advance(1min);
  EXPECT_THAT(starts(), ElementsAre(at(6s, "db"), at(9s, "web")));
}

TEST_F(StartUp, APodThatIsNeverReadyHoldsTheNextTierForThirtySeconds) {
  run_pod_that_is_never_ready("db", 100);
  node.run(pod("web"));
  mark();
  node.reboot();
  node.advance(5min);

  EXPECT_THAT(starts(), ElementsAre(at(0s, "db"), at(30s, "web")));
  EXPECT_THAT(messages("db", "NotAwaited"), ::testing::SizeIs(1));
}

TEST_F(StartUp, NoPodWaitsForMoreThanTwoMinutesInAll) {
  for (int priority = 1; priority <= 6; ++priority)
    run_pod_that_is_never_ready("p" + std::to_string(priority), priority);
  mark();
  node.reboot();
  node.advance(5min);
  EXPECT_THAT(starts(),
              ElementsAre(at(0s, "p6"), at(30s, "p5"), at(60s, "p4"), at(90s, "p3"), at(2min, "p2"), at(2min, "p1")));
}

TEST_F(StartUp, APodThatHasFinishedOrCannotStartHoldsNothingBack) {
  node.run(pod("job").priority(100).restart("Never"), {.runs_for = 1s});
  node.run(pod("huge").priority(100).with("resources", "{requests: {cpu: 100}}"));
  node.run(pod("web"));
  node.advance(1min);
  mark();
  node.reboot();
  node.advance(1min);
  EXPECT_THAT(starts(), ElementsAre(at(0s, "web")));
}

TEST_F(StartUp, ANewAgentCarriesOnWithTheSameDeadlines) {
  run_pod_that_is_never_ready("db", 100);
  node.run(pod("web"));
  mark();
  node.reboot();
  node.advance(20s);
  node.crash_agent();
  node.start_agent();
  node.advance(1min);
  EXPECT_THAT(starts(), ElementsAre(at(0s, "db"), at(30s, "web")));
}

TEST_F(StartUp, AnAgentsRestartIsNoBoot) {
  run_pod_that_is_never_ready("db", 100);
  node.run(pod("web"));
  node.crash_agent();
  node.crash_pod("web");
  node.run(pod("new"));
  mark();
  node.start_agent();
  node.advance(1min);
  EXPECT_THAT(starts(), UnorderedElementsAre(at(0s, "web"), at(0s, "new")));
}

TEST_F(StartUp, AShutdownInTheMiddleOfItWaitsForNoTurn) {
  run_three_tiers();
  node.reboot();
  node.advance(1s);
  mark();
  node.shut_down();

  EXPECT_TRUE(node.node().shutdown().report()->ended);
  EXPECT_THAT(node.leftovers(), IsEmpty());
  node.advance(5min);
  EXPECT_THAT(starts(), IsEmpty());
}

}  // namespace
}  // namespace podkeeper::testing
