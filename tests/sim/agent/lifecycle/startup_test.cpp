// Init containers, sidecars, postStart hooks, deadlines and probes.
#include <gmock/gmock.h>

#include "agent/lifecycle/pod_status.h"
#include "tests/simulator/simulated_node.h"

namespace podkeeper::testing {
namespace {

using agent::ProbeKind;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Verdict = agent::ProbeResult::Verdict;

const Argv kAny{"simulated"};

std::string probe(const std::string& fields) { return "{tcpSocket: {port: 80}, " + fields + "}"; }

TEST(Init, ContainersRunOneAtATimeAndNotAgainWhenTheAppRestarts) {
  SimulatedNode node;
  node.set_program("web/a", {.runs_for = 5s});
  node.set_program("web/b", {.runs_for = 3s});
  node.run(pod("web").init("a", kAny).init("b", kAny), {.runs_for = 10s});
  EXPECT_EQ(node.status("web", "conditions.1.message"), "containers with incomplete status: [a b]");
  EXPECT_EQ(node.status("web", "phase"), "Pending");

  node.advance(20s);

  EXPECT_THAT(node.timeline("web"), ElementsAre(at(0s, "a start"), at(5s, "a exit"), at(5s, "b start"),
                                                at(8s, "b exit"), at(8s, "start"), at(18s, "exit"), at(18s, "start")));
  EXPECT_EQ(node.status("web", "conditions.1.lastTransitionTime"), "1970-01-01T01:00:08Z");
}

TEST(Init, AFailureIsRetriedWithBackOffOrFailsThePod) {
  SimulatedNode node;
  for (const char* name : {"again/a", "never/a"}) node.set_program(name, {.runs_for = 1s, .exit_code = 1});
  node.run(pod("again").init("a", kAny));
  node.run(pod("never").restart("Never").sidecar("side", kAny).init("a", kAny));

  node.advance(5s);

  EXPECT_EQ(node.status("again", "initContainerStatuses.0.state.waiting.reason"), "CrashLoopBackOff");
  EXPECT_EQ(node.status("again", "phase"), "Pending");
  EXPECT_THAT(node.timeline("never"),
              ElementsAre(at(0s, "start"), at(0s, "a start"), at(1s, "a exit"), at(1s, "SIGTERM"), at(1s, "exit")));
  EXPECT_EQ(node.status("never", "phase"), "Failed");
}

TEST(Init, RunsAgainBeforeTheAppAfterARebootALostShimOrACancelledShutdown) {
  const std::vector<std::function<void(SimulatedNode&)>> disturbances{
      &SimulatedNode::reboot, [](SimulatedNode& node) { node.kill_shim("web"); },
      [](SimulatedNode& node) {
        node.shut_down();
        node.cancel();
      }};
  for (const auto& disturb : disturbances) {
    SimulatedNode node;
    node.set_program("web/a", {.runs_for = 5s});
    node.run(pod("web").init("a", kAny));
    node.advance(1min);

    disturb(node);
    node.advance(1min);

    const auto timeline = node.timeline("web");
    EXPECT_THAT(std::vector<Happening>(timeline.end() - 3, timeline.end()),
                ElementsAre(at(60s, "a start"), at(65s, "a exit"), at(65s, "start")));
  }
}

TEST(Sidecar, HooksRunAtOnceAndSignalsWaitInReverseOrderUntilTheGraceEnds) {
  SimulatedNode node;
  node.set_program("web/a", {.lingers = kForever});
  node.set_program("web/b", {.lingers = kForever, .hook_takes = 1s});
  node.run(pod("web").sidecar("a", kAny).sidecar("b", kAny).pre_stop({"hook"}), {.lingers = 10s});

  node.remove("web");
  node.advance(1min);

  EXPECT_THAT(node.timeline("web"),
              ElementsAre(at(0s, "a start"), at(0s, "b start"), at(0s, "start"), at(0s, "b preStop"), at(0s, "SIGTERM"),
                          at(10s, "exit"), at(10s, "b SIGTERM"), at(30s, "a SIGTERM"), at(30s, "b SIGKILL"),
                          at(32s, "a SIGKILL")));
  EXPECT_THAT(node.leftovers(), IsEmpty());
}

TEST(Sidecar, RestartsWhateverThePolicyAndItsExitCodeNeverCounts) {
  SimulatedNode node;
  node.set_program("job/side", {.runs_for = 4s, .exit_code = 9});
  node.run(pod("job").restart("Never").sidecar("side", kAny), {.runs_for = 12s});

  node.advance(9s);
  EXPECT_EQ(node.status("job", "conditions.1.status"), "True");
  EXPECT_EQ(node.status("job", "conditions.2.message"), "containers with unready status: [side]");
  node.advance(1h);
  node.reboot();

  EXPECT_EQ(node.status("job", "phase"), "Succeeded");
  EXPECT_EQ(node.timeline("job").back(), at(12s, "exit"));
  EXPECT_THAT(node.leftovers(), IsEmpty());
}

TEST(Sidecar, TheNextContainerWaitsForItsStartupProbeButNotForReadiness) {
  SimulatedNode node;
  node.set_program("web/side", {});
  node.set_verdict("web", ProbeKind::kStartup, Verdict::kFailed);
  node.set_verdict("web", ProbeKind::kReadiness, Verdict::kFailed);
  node.run(pod("web")
               .sidecar("side", kAny)
               .with("startupProbe", probe("periodSeconds: 2"))
               .with("readinessProbe", probe("")));

  node.advance(3s);
  node.set_verdict("web", ProbeKind::kStartup, Verdict::kPassed);
  node.advance(10s);

  EXPECT_THAT(node.timeline("web"), ElementsAre(at(0s, "side start"), at(4s, "start")));
}

TEST(PostStart, HoldsBackRunningAndLaterContainersButNotAStop) {
  SimulatedNode node;
  node.set_program("web/later", {});
  node.run(pod("web").with("lifecycle", "{postStart: {sleep: {seconds: 7}}}").container("later", kAny));
  node.run(pod("hung").with("lifecycle", "{postStart: {exec: {command: [hook]}}}"), {.post_start_takes = kForever});

  node.advance(10s);
  EXPECT_EQ(node.status("hung", "phase"), "Pending");
  EXPECT_EQ(node.status("hung", "containerStatuses.0.state.waiting.reason"), "ContainerCreating");
  node.remove("hung");

  EXPECT_THAT(node.timeline("web"), ElementsAre(at(0s, "start"), at(7s, "later start")));
  EXPECT_THAT(node.timeline("hung"), ElementsAre(at(0s, "start"), at(10s, "SIGTERM"), at(10s, "exit")));
}

TEST(ActiveDeadline, CountsInitAndRebootsAndEndsThePodForGood) {
  SimulatedNode node;
  node.set_program("job/a", {.runs_for = 5s});
  node.run(pod("job").spec("activeDeadlineSeconds", "60").init("a", kAny), {.lingers = 3s});

  node.advance(20s);
  node.reboot();
  node.advance(1h);
  node.shut_down();
  node.reboot();
  node.advance(1h);

  EXPECT_EQ(node.timeline("job").back(), at(63s, "exit"));
  EXPECT_EQ(node.status("job", "phase"), "Failed");
  EXPECT_EQ(node.status("job", "reason"), "DeadlineExceeded");
  EXPECT_THAT(node.leftovers(), IsEmpty());
}

TEST(Probe, LivenessStopsTheContainerWithItsOwnGraceAndRestartsItEvenAfterACleanExit) {
  SimulatedNode node;
  node.set_verdict("web", ProbeKind::kLiveness, Verdict::kFailed);
  node.set_verdict("slow", ProbeKind::kLiveness, Verdict::kFailed);
  node.run(pod("web").restart("OnFailure").pre_stop({"hook"}).with("livenessProbe", probe("initialDelaySeconds: 15")));
  node.run(pod("slow").restart("Never").with("livenessProbe", probe("terminationGracePeriodSeconds: 4")),
           {.lingers = kForever});

  node.advance(45s);
  EXPECT_THAT(node.timeline("web"),
              ElementsAre(at(0s, "start"), at(40s, "preStop"), at(40s, "SIGTERM"), at(40s, "exit"), at(40s, "start")));
  node.reboot();

  EXPECT_THAT(node.timeline("slow"), ElementsAre(at(0s, "start"), at(30s, "SIGTERM"), at(34s, "SIGKILL")));
}

TEST(Probe, AStartupProbeShieldsTheContainerForItsWholeAllowance) {
  SimulatedNode node;
  for (const ProbeKind kind : agent::kProbeKinds) node.set_verdict("db", kind, Verdict::kFailed);
  node.run(pod("db")
               .restart("Never")
               .with("startupProbe", probe("failureThreshold: 30"))
               .with("livenessProbe", probe("failureThreshold: 1")));

  node.advance(299s);
  EXPECT_EQ(node.status("db", "containerStatuses.0.started"), "false");
  node.advance(1h);

  EXPECT_THAT(node.timeline("db"), ElementsAre(at(0s, "start"), at(300s, "SIGTERM"), at(300s, "exit")));
  EXPECT_EQ(node.probe_times("db").size(), 30);
}

TEST(Probe, ReadinessFollowsResultsInARowAndGoesOnDuringAStop) {
  SimulatedNode node;
  node.run(pod("web").with("readinessProbe", probe("initialDelaySeconds: 1, periodSeconds: 1, successThreshold: 2")),
           {.lingers = 5s});
  std::string seen;
  for (const char result : std::string_view{"+-++--+---+"}) {
    node.set_verdict("web", ProbeKind::kReadiness, result == '+' ? Verdict::kPassed : Verdict::kFailed);
    node.advance(1s);
    seen += agent::is_ready(node.find("web")) ? 'R' : '.';
  }
  node.remove("web");
  node.advance(1min);

  EXPECT_EQ(seen, "...RRRRRR..");
  EXPECT_EQ(node.probe_times("web").back(), 16s);
}

TEST(Probe, AnUnbrokenRunOfFailuresIsOneEventAndWritesNothing) {
  SimulatedNode node;
  node.set_verdict("web", ProbeKind::kReadiness, Verdict::kFailed);
  node.run(pod("web").with("readinessProbe", probe("")));
  const std::int64_t revision = node.find("web").revision();

  node.advance(990s);

  EXPECT_EQ(node.find("web").revision(), revision);
  EXPECT_EQ(node.find("web").record().events.back().count, 100);
  EXPECT_EQ(node.find("web").record().events.back().message, "Readiness probe failed: at 990s");
}

TEST(Probe, AReadyPodStaysReadyThroughAnAgentRestart) {
  SimulatedNode node;
  node.run(pod("web").with("startupProbe", probe("")).with("readinessProbe", probe("initialDelaySeconds: 60")));
  node.advance(61s);
  const std::string conditions = node.status("web", "conditions");

  node.crash_agent();
  node.set_latency(5ms, 1);
  node.start_agent();

  for (int step = 0; step < 100; ++step, node.advance(1ms)) ASSERT_EQ(node.status("web", "conditions"), conditions);
  EXPECT_TRUE(agent::is_ready(node.find("web")));
}

}  // namespace
}  // namespace podkeeper::testing
