#include <gmock/gmock.h>

#include "tests/simulator/simulated_node.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

PodBuilder app(const std::string& tag) { return pod("app").with("image", "example.org/app:" + tag); }

TEST(Pull, BacksOffUpToFiveMinutesWithTheRegistrysWordsAndUsesUpNoRun) {
  SimulatedNode node;
  node.run(app("1").restart("Never"));
  EXPECT_EQ(node.status("app", "containerStatuses.0.state.waiting.reason"), "ErrImagePull");
  node.advance(700s);
  EXPECT_EQ(node.status("app", "containerStatuses.0.state.waiting.reason"), "ImagePullBackOff");
  EXPECT_THAT(node.status("app", "containerStatuses.0.state.waiting.message"), EndsWith("manifest unknown"));
  node.registry = {"example.org/app:1"};
  node.advance(1h);

  EXPECT_THAT(node.timeline("app"),
              ElementsAre(at(0s, "pull"), at(10s, "pull"), at(30s, "pull"), at(70s, "pull"), at(150s, "pull"),
                          at(310s, "pull"), at(610s, "pull"), at(910s, "pull"), at(910s, "start")));
  EXPECT_EQ(node.status("app", "containerStatuses.0.restartCount"), "0");
}

TEST(Pull, AnEditStopsTheOldVersionOnlyOnceItsImageIsHere) {
  SimulatedNode node;
  node.registry = {"example.org/app:1", "example.org/app:3"};
  node.run(app("1"));
  node.pull_takes = 5s;
  node.run(app("2"));
  node.advance(6s);
  EXPECT_THAT(node.find("app").record().events.back().message,
              AllOf(HasSubstr("This version stays"), EndsWith("manifest unknown")));
  node.run(app("3"));
  node.advance(1min);

  EXPECT_THAT(node.timeline("app"), ElementsAre(at(0s, "pull"), at(0s, "start"), at(0s, "pull"), at(6s, "pull"),
                                                at(11s, "SIGTERM"), at(11s, "exit"), at(11s, "start")));
}

TEST(Pull, AnEditThatIsTakenBackIsPulledNoFurther) {
  SimulatedNode node;
  node.registry = {"example.org/app:1"};
  node.run(app("1"));
  node.run(app("2"));
  node.run(app("1"));
  node.advance(1h);
  EXPECT_THAT(node.timeline("app"), ElementsAre(at(0s, "pull"), at(0s, "start"), at(0s, "pull")));
}

TEST(Pull, AnEditOutlastsAShutdownThatIsCancelled) {
  SimulatedNode node;
  node.registry = {"example.org/app:1", "example.org/app:2"};
  node.run(app("1"));
  node.pull_takes = 5s;
  node.run(app("2"));
  node.shut_down();
  node.advance(10s);
  node.cancel();
  node.advance(1min);
  EXPECT_EQ(node.status("app", "containerStatuses.0.image"), "example.org/app:2");
}

TEST(Pull, AContainerThatCannotStartAsksForItsImageAgainWithBackOff) {
  SimulatedNode node;
  node.registry = {"example.org/app:1"};
  node.run(app("1").with("securityContext", "{runAsNonRoot: true}"));
  node.advance(1min);
  EXPECT_EQ(node.status("app", "containerStatuses.0.state.waiting.reason"), "CreateContainerConfigError");
  EXPECT_THAT(node.timeline("app"), ElementsAre(at(0s, "pull"), at(10s, "pull"), at(30s, "pull")));
}

TEST(Pull, OneThatEndsAfterAShutdownHasBegunStartsNothing) {
  SimulatedNode node;
  node.registry = {"example.org/app:1"};
  node.pull_takes = 5s;
  node.run(app("1"));
  node.shut_down();
  node.advance(10s);
  EXPECT_THAT(node.leftovers(), IsEmpty());
  node.cancel();
  node.advance(10s);
  EXPECT_THAT(node.timeline("app"), ElementsAre(at(0s, "pull"), at(10s, "pull"), at(15s, "start")));
}

TEST(Pull, APostStartHookHoldsLaterContainersBackWhileItsImageComes) {
  SimulatedNode node;
  node.registry = {"example.org/app:1"};
  node.pull_takes = 5s;
  node.set_program("app/second", {});
  node.run(app("1").with("lifecycle", "{postStart: {sleep: {seconds: 1}}}").container("second", {"run"}));
  node.advance(1min);
  EXPECT_THAT(node.timeline("app"), ElementsAre(at(0s, "pull"), at(5s, "start"), at(6s, "second start")));
}

}  // namespace
}  // namespace podkeeper::testing
