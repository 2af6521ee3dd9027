// Jobs and daemons on nodes that go down, with the real agent on a simulated clock.
#include <gmock/gmock.h>

#include "tests/simulator/simulated_world.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

class TasksOnANode : public Test {
 protected:
  // Each pod whose name begins with "task" needs so long.
  void let_tasks_take(Duration time) {
    machine.node().program_for = [time](const std::string& pod) {
      return pod.starts_with("task") ? std::optional{Program{.runs_for = time}} : std::nullopt;
    };
  }
  void begin(const std::string& manifests) {
    world.apply(manifests);
    world.advance(5s);
  }
  // The times of what happened to pods whose names begin so.
  std::vector<Duration> times_of(const std::string& prefix, const std::string& what) const {
    std::vector<Duration> times;
    for (const auto& [pod, happening] : machine.view().history()) {
      if (pod.starts_with(prefix) && happening.what == what) times.push_back(happening.time);
    }
    return times;
  }
  std::string job_counts() const {
    return world.field("job/task", "status.succeeded") + "/" + world.field("job/task", "status.failed");
  }

  SimulatedWorld world{{.machines = "a"}};
  SimulatedMachine& machine = world["a"];
};

TEST_F(TasksOnANode, APodThatMayNotRestartFailsIfThePowerIsCut) {
  let_tasks_take(1min);
  begin(pod("bare").restart("Never").yaml() + "---\n" + pod("task").in_job("{backoffLimit: 0}"));
  machine.node().reboot();
  world.advance(5min);

  EXPECT_EQ(world.field("pod/bare", "status.phase") + " " + world.field("pod/bare", "status.reason"),
            "Failed Interrupted");
  EXPECT_THAT(times_of("", "start"), SizeIs(2));
  EXPECT_EQ(job_counts(), "/1");
}

TEST_F(TasksOnANode, APodThatMayNotRestartFailsEvenIfItsStartWasNeverSaved) {
  world.apply(pod("bare").restart("Never").yaml());
  world.await("its start", [&] { return !world.running("bare").empty(); });
  machine.node().reboot();
  world.advance(1min);
  EXPECT_THAT(times_of("bare", "start"), SizeIs(1));
  EXPECT_EQ(world.field("pod/bare", "status.phase"), "Failed");
}

TEST_F(TasksOnANode, APodThatMayNotRestartKeepsTheOutcomeThatItHadBeforeThePowerWasCut) {
  let_tasks_take(10s);
  begin(pod("task").in_job("{backoffLimit: 0}"));
  machine.cut();
  world.advance(10s);
  machine.node().reboot();
  machine.restore_link();
  world.advance(1min);
  EXPECT_EQ(job_counts(), "1/");
}

class TasksAtAShutdown : public TasksOnANode, public WithParamInterface<std::tuple<const char*, bool>> {};

TEST_P(TasksAtAShutdown, AreRunAgainAtNoCostWhetherOrNotTheCoordinatorHearsOfIt) {
  const auto [restart_policy, is_heard] = GetParam();
  let_tasks_take(1min);
  begin(pod("task").restart(restart_policy).in_job("{backoffLimit: 0}"));
  if (!is_heard) world.coordinator().kill(true);
  machine.node().shut_down();
  world.advance(10s);
  machine.node().reboot();
  world.coordinator().start();
  world.advance(2min);

  EXPECT_THAT(times_of("task", "start"), SizeIs(2));
  EXPECT_EQ(job_counts(), "1/");
}

INSTANTIATE_TEST_SUITE_P(, TasksAtAShutdown, Combine(Values("Never", "OnFailure"), Bool()));

TEST_F(TasksOnANode, ATaskThatFinishesBeforeItsTurnInAShutdownIsNotRunAgain) {
  let_tasks_take(10s);
  machine.node().usual_program.lingers = 20s;
  begin(priority_class("high", 10) + "---\n" + pod("slow").yaml() + "---\n" +
        pod("task").priority_class("high").in_job());
  world.coordinator().kill(true);
  machine.node().shut_down();
  world.advance(30s);
  machine.node().reboot();
  world.coordinator().start();
  world.advance(1min);

  EXPECT_THAT(times_of("task", "start"), SizeIs(1));
  EXPECT_EQ(job_counts(), "1/");
}

TEST_F(TasksOnANode, ARunThatWasDueDuringARebootHappensAfterIt) {
  let_tasks_take(1s);
  begin(pod("task").in_cron_job("*/5 * * * *"));
  world.coordinator().kill(true);
  machine.node().power_off();
  world.advance(11min);
  machine.node().reboot();
  world.coordinator().start();
  world.advance(1min);
  EXPECT_THAT(times_of("task", "start"), SizeIs(1));
}

TEST_F(TasksOnANode, ADaemonStopsAfterTheOthersOfItsPriorityAndStartsAgainOnlyAfterTheBoot) {
  machine.node().usual_program.lingers = 3s;
  begin(priority_class("high", 10) + "---\n" + pod("db").priority_class("high").yaml() + "---\n" + pod("web").yaml() +
        "---\n" + pod("shipper").spec("tolerations", "[{operator: Exists}]").in_daemon_set());
  machine.node().shut_down();
  world.advance(1min);

  EXPECT_GE(times_of("shipper", "SIGTERM").at(0), times_of("web", "exit").at(0));
  EXPECT_GE(times_of("db", "SIGTERM").at(0), times_of("shipper", "exit").at(0));
  EXPECT_THAT(world.coordinator().cluster().list("Pod"), SizeIs(3));
  machine.node().reboot();
  world.advance(30s);
  EXPECT_THAT(world.running("shipper"), SizeIs(1));
  EXPECT_THAT(world.coordinator().cluster().list("Pod"), SizeIs(3));
}

}  // namespace
}  // namespace podkeeper::testing
