// A change of image in a pod that is running, with the real agent and coordinator on simulated clocks.
#include <gmock/gmock.h>

#include "tests/simulator/fixture.h"
#include "tests/simulator/simulated_world.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

class ImageChange : public Test {
 protected:
  ImageChange() { node().registry = {"example.org/app:1", "example.org/app:2"}; }

  SimulatedNode& node() { return world["a"].node(); }
  static PodBuilder web(const std::string& tag) { return pod("web").with("image", "'example.org/app:" + tag + "'"); }
  void apply(const PodBuilder& pod) {
    world.apply(pod.yaml());
    world.advance(5s);
  }
  std::string status(const std::string& path) { return world.field("pod/web", "status." + path); }
  std::vector<std::string> take_happenings() {
    std::vector<std::string> found;
    for (const auto timeline = node().timeline("web"); seen_ < timeline.size(); ++seen_)
      found.push_back(timeline[seen_].what);
    return found;
  }

  SimulatedWorld world{{.machines = "a"}};

 private:
  std::size_t seen_ = 0;
};

TEST_F(ImageChange, RestartsOnlyThatContainerWhateverTheRestartPolicy) {
  apply(web("1").restart("Never").container("other", {"run"}));
  take_happenings();
  apply(web("2").restart("Never").container("other", {"run"}));

  EXPECT_THAT(take_happenings(), ElementsAre("SIGTERM", "exit", "pull", "start"));
  EXPECT_EQ(status("containerStatuses.0.image"), "example.org/app:2");
  EXPECT_EQ(status("containerStatuses.0.restartCount"), "1");
  EXPECT_EQ(status("containerStatuses.1.restartCount"), "0");
}

TEST_F(ImageChange, MendsAnImageThatIsMissingOrMisnamedWithNoBackOff) {
  apply(web("1"));
  for (const auto& [tag, reason] : {std::pair{"absent", "ImagePullBackOff"}, {"no name", "InvalidImageName"}}) {
    apply(web(tag));
    world.advance(10min);
    EXPECT_EQ(status("containerStatuses.0.state.waiting.reason"), reason);
    apply(web("2"));
    EXPECT_EQ(status("containerStatuses.0.ready"), "true");
  }
}

TEST_F(ImageChange, OutlastsTheAgentAndShowsTheOldImageWhileThatRuns) {
  node().usual_program = {.lingers = 20s};
  apply(web("1").restart("Never"));
  take_happenings();
  apply(web("2").restart("Never"));
  EXPECT_EQ(status("containerStatuses.0.image"), "example.org/app:1");
  node().crash_agent();
  world.advance(20s);
  node().start_agent();
  world.advance(5s);
  node().crash_agent();
  node().start_agent();
  world.advance(1min);

  EXPECT_THAT(take_happenings(), ElementsAre("SIGTERM", "exit", "pull", "start"));
  EXPECT_EQ(status("containerStatuses.0.image"), "example.org/app:2");
}

TEST_F(ImageChange, WaitsForRoomOnTheDisk) {
  apply(web("1"));
  take_happenings();
  node().set_disk_full(true);
  apply(web("2"));
  EXPECT_THAT(take_happenings(), IsEmpty());
  node().set_disk_full(false);
  world.advance(5s);
  EXPECT_THAT(take_happenings(), ElementsAre("SIGTERM", "exit", "pull", "start"));
}

TEST_F(ImageChange, RunsNothingAgainThatHasFinished) {
  node().usual_program = {.runs_for = 1s};
  apply(web("1").restart("Never"));
  take_happenings();
  apply(web("2").restart("Never"));
  EXPECT_THAT(take_happenings(), IsEmpty());
  EXPECT_EQ(status("phase"), "Succeeded");
}

TEST_F(ImageChange, IsTheOnlyChangeThatAContainerTakes) {
  apply(web("latest"));
  apply(web("1"));
  EXPECT_EQ(world.field("pod/web", "spec.containers.0.imagePullPolicy"), "Always");
  for (const PodBuilder& changed : {web("2").with("args", "[a]"), web("2").container("other", {"run"})})
    EXPECT_THAT([&] { apply(changed); }, ThrowsMessage<std::runtime_error>(HasSubstr("immutable but for the images")));
}

}  // namespace
}  // namespace podkeeper::testing
