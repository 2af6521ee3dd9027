#include "coordinator/engine/apply.h"
#include "tests/sim/coordinator/kinds/tasks.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

class Jobs : public TaskTest {
 protected:
  std::string status(const std::string& field) const { return cluster.field("job/work", "status." + field); }
  // The last condition, as "Failed DeadlineExceeded".
  std::string state() {
    const auto conditions = cluster.registry().cluster().find(key_of("job/work"))->conditions().items();
    return conditions.empty() ? "" : conditions.back()["type"].string() + " " + conditions.back()["reason"].string();
  }
  std::string pod_of_index(int index) {
    const auto names = running();
    const auto found = std::ranges::find_if(
        names, [&](const std::string& name) { return name.starts_with("work-" + std::to_string(index) + "-"); });
    return found == names.end() ? "" : *found;
  }
  // In whole seconds.
  Duration time_until_a_pod_runs() {
    Duration waited{};
    for (; running().empty() && waited < 1h; waited += 1s) cluster.advance(1s);
    return waited;
  }
};

TEST_F(Jobs, RunNoMorePodsThanAreLeftToDoAndCountThemThoughTheyAreDeleted) {
  cluster.apply(task().in_job("{completions: 3, parallelism: 2}"));
  for (const int left : {2, 2, 1}) {
    ASSERT_THAT(running(), SizeIs(left));
    const std::string pod = running().front();
    end(pod);
    cluster.remove("pod/" + pod);
  }
  EXPECT_EQ(state(), "Complete CompletionsReached");
  EXPECT_EQ(status("succeeded") + status("failed") + status("active") + status("uncountedTerminatedPods"), "3{}");
  EXPECT_NE(status("completionTime"), "");
  EXPECT_THAT(cluster.names(), IsEmpty());
}

TEST_F(Jobs, WithoutCompletionsTheFirstSuccessEndsTheSupply) {
  cluster.apply(task().in_job("{parallelism: 2}"));
  end(running().front());
  ASSERT_THAT(running(), SizeIs(1));
  end(running().front(), 1);
  EXPECT_EQ(state(), "Complete CompletionsReached");
}

TEST_F(Jobs, BackOffDoublesUntilASuccessAndTheLimitEndsThem) {
  cluster.apply(task().in_job("{completions: 2, backoffLimit: 4}"));
  for (const auto& [code, delay] : {std::pair{1, 10s}, {1, 20s}, {1, 40s}, {0, 0s}, {1, 10s}}) {
    end(running().at(0), code);
    EXPECT_EQ(time_until_a_pod_runs(), delay);
  }
  end(running().at(0), 1);
  EXPECT_EQ(state() + " " + status("failed") + status("completionTime"), "Failed BackoffLimitExceeded 5");
}

TEST_F(Jobs, RestartsInPlaceReachTheLimit) {
  cluster.apply(task().restart("OnFailure").in_job("{backoffLimit: 2}"));
  cluster.set_status(running().at(0), "{phase: Running, containerStatuses: [{name: main, restartCount: 1}]}");
  EXPECT_EQ(state(), "");
  cluster.set_status(running().at(0), "{phase: Running, containerStatuses: [{name: main, restartCount: 2}]}");
  EXPECT_EQ(state(), "Failed BackoffLimitExceeded");
  EXPECT_THAT(cluster.names(), IsEmpty());
}

TEST_F(Jobs, FailAtTheirDeadlineOnlyOnceTheirPodsHaveStopped) {
  cluster.stops_are_held = true;
  cluster.apply(task().in_job("{activeDeadlineSeconds: 30, ttlSecondsAfterFinished: 60}"));
  cluster.advance(30s);
  EXPECT_EQ(state() + " " + status("terminating"), "FailureTarget DeadlineExceeded 1");
  cluster.confirm_stop(cluster.names().at(0));
  EXPECT_EQ(state() + " " + status("failed"), "Failed DeadlineExceeded 1");
  cluster.advance(59s);
  EXPECT_THAT(cluster.names("jobs"), SizeIs(1));
  cluster.advance(1s);
  EXPECT_THAT(cluster.names("jobs"), IsEmpty());
}

TEST_F(Jobs, SuspendingCountsNoPodAndResumingRestartsTheDeadline) {
  cluster.apply(task().in_job("{backoffLimit: 0, activeDeadlineSeconds: 30}"));
  cluster.advance(20s);
  cluster.patch("job/work", "{spec: {suspend: true}}");
  cluster.advance(1h);
  EXPECT_EQ(state() + status("failed"), "Suspended JobSuspended");
  EXPECT_THAT(cluster.names(), IsEmpty());
  cluster.patch("job/work", "{spec: {suspend: false}}");
  cluster.advance(29s);
  EXPECT_EQ(state(), "Suspended JobResumed");
  EXPECT_THAT(running(), SizeIs(1));
}

TEST_F(Jobs, ADeletedPodIsAFailureAtOnceUnlessItsEndIsAwaited) {
  cluster.stops_are_held = true;
  cluster.apply(task().in_job());
  cluster.remove("pod/" + running().at(0));
  EXPECT_EQ(status("failed") + status("active") + status("terminating"), "111");

  cluster.patch("job/work", "{spec: {podReplacementPolicy: Failed}}");
  const std::string second = running().at(0);
  cluster.remove("pod/" + second);
  EXPECT_THAT(running(), IsEmpty());
  end(second);
  EXPECT_EQ(status("failed") + status("succeeded"), "11");
}

TEST_F(Jobs, AShutdownOrADrainCostsNeitherTheLimitNorAWait) {
  cluster.apply(
      task().in_job("{backoffLimit: 0, podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: NotIn, "
                    "values: [1]}}]}}"));
  end(running().at(0), 143, "reason: Terminated");
  cluster.set_status(running().at(0), "{phase: Failed, reason: NodeShutdown}");
  EXPECT_EQ(evict(running().at(0)), 201);
  EXPECT_EQ(state() + status("failed"), "");
  end(running().at(0), 143);
  EXPECT_EQ(state(), "Failed PodFailurePolicy");
}

TEST_F(Jobs, AnEvictedPodThatExitsWithZeroHasNotDoneItsWork) {
  cluster.stops_are_held = true;
  cluster.apply(task().in_job("{podReplacementPolicy: Failed}"));
  const std::string pod = running().at(0);
  evict(pod);
  end(pod);
  EXPECT_EQ(state() + status("succeeded") + status("failed"), "");
  EXPECT_THAT(running(), SizeIs(1));
}

TEST_F(Jobs, APolicyMayStillForbidASecondRunAfterADrain) {
  cluster.apply(
      task().in_job("{podFailurePolicy: {rules: [{action: FailJob, onPodConditions: [{type: DisruptionTarget}]}]}}"));
  evict(running().at(0));
  EXPECT_EQ(state(), "Failed PodFailurePolicy");
}

TEST_F(Jobs, AnIgnoredFailureSparesTheCountButNotTheBackOff) {
  cluster.apply(task().in_job(
      "{backoffLimit: 0, podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [75]}}]}}"));
  end(running().at(0), 75);
  EXPECT_EQ(time_until_a_pod_runs(), 10s);
  EXPECT_EQ(status("failed"), "");
}

TEST_F(Jobs, EachIndexGetsItsNumberAndRunsUntilItSucceeds) {
  cluster.apply(task().in_job("{completionMode: Indexed, completions: 4, parallelism: 3}"));
  EXPECT_EQ(cluster.field("pod/" + pod_of_index(2), "spec.hostname"), "work-2");
  EXPECT_EQ(cluster.field("pod/" + pod_of_index(2), "spec.containers.0.env.0.name"), "JOB_COMPLETION_INDEX");
  end(pod_of_index(2));
  end(pod_of_index(0));
  end(pod_of_index(1), 1);
  EXPECT_EQ(status("completedIndexes"), "0,2");
  cluster.advance(10s);
  end(pod_of_index(1));
  end(pod_of_index(3));
  EXPECT_EQ(state() + " " + status("completedIndexes"), "Complete CompletionsReached 0-3");
}

TEST_F(Jobs, AnIndexKeepsItsOwnCountThoughItsFailedPodIsDeleted) {
  cluster.apply(task().in_job("{completionMode: Indexed, completions: 3, parallelism: 2, backoffLimitPerIndex: 1}"));
  const std::string first = pod_of_index(0);
  end(first, 1);
  EXPECT_NE(pod_of_index(2), "");
  cluster.remove("pod/" + first);
  end(pod_of_index(1));
  end(pod_of_index(0), 1);
  EXPECT_EQ(status("failedIndexes") + state(), "0");
  end(pod_of_index(2));
  EXPECT_EQ(state() + " " + status("failed"), "Failed FailedIndexes 2");
}

TEST_F(Jobs, ASuccessPolicyStopsTheOtherPodsUncounted) {
  cluster.apply(task().in_job(
      "{completionMode: Indexed, completions: 3, parallelism: 3, successPolicy: {rules: [{succeededIndexes: '0'}]}}"));
  end(pod_of_index(1));
  EXPECT_EQ(state(), "");
  end(pod_of_index(0));
  EXPECT_EQ(state() + status("failed"), "Complete SuccessPolicy");
  EXPECT_THAT(running(), IsEmpty());
}

TEST_F(Jobs, TheirWorkIsFixedOnceTheyHaveStarted) {
  cluster.apply(task().in_job("{suspend: true}"));
  const char* moved = "{spec: {template: {spec: {nodeSelector: {kubernetes.io/hostname: b}}}}}";
  cluster.patch("job/work", moved);
  cluster.patch("job/work", "{spec: {suspend: false}}");
  EXPECT_THAT(cluster.column("pods", "spec.nodeName"), ElementsAre("b"));
  for (const char* change : {"{spec: {template: {spec: {nodeSelector: null}}}}", "{spec: {completions: 2}}",
                             "{spec: {completionMode: Indexed}}"})
    EXPECT_EQ(cluster.request("PATCH", "job/work", from_yaml(change)).status, 422) << change;
}

TEST_F(Jobs, LeaveNoFinalizerBehindHoweverTheyAreDeleted) {
  for (const auto& [options, left] :
       {std::pair{"{propagationPolicy: Background}", 0}, {"{propagationPolicy: Foreground}", 0}, {"{}", 1}}) {
    cluster.apply(task().in_job());
    cluster.remove("job/work", options);
    EXPECT_THAT(cluster.names("jobs"), IsEmpty());
    EXPECT_THAT(cluster.column("pods", "metadata.finalizers"), AllOf(SizeIs(left), Each(""))) << options;
  }
}

class DeclaredJobs : public Jobs {
 protected:
  // Returns how many problems the file has.
  std::size_t declare(const std::string& yaml, const std::string& node = "a") {
    api::Directory directory{.is_complete = true};
    for (const auto& object : manifests::parse_manifests(yaml).objects)
      directory.objects.push_back({"all.yaml", object.document});
    const auto problems =
        apply_directory(cluster.writer(), {cluster.field("node/" + node, "metadata.uid"), false}, directory);
    cluster.look_at_everything();
    return problems.size();
  }
};

TEST_F(DeclaredJobs, RunAgainForAnEditOfTheirOwnAndForNoOther) {
  const std::string job = task().in_job("{ttlSecondsAfterFinished: 0}");
  declare(job);
  end(running().at(0));
  declare(job + "---\n" + config_map("neighbour", "{}"));
  declare(job, "b");
  EXPECT_THAT(cluster.names("jobs"), IsEmpty());

  declare(task().with("image", "v2").in_job());
  end(running().at(0));
  EXPECT_EQ(declare(task().with("image", "v3").in_job()), 0);
  EXPECT_THAT(cluster.column("pods", "spec.containers.0.image"), ElementsAre("v3"));
}

TEST_F(DeclaredJobs, AnEditThatIsUndoneRunsTheVersionThatItHadStopped) {
  cluster.stops_are_held = true;
  declare(task().in_job());
  declare(task().with("image", "v2").in_job());
  declare(task().in_job());
  cluster.confirm_stop(cluster.names().at(0));
  EXPECT_EQ(declare(task().in_job()), 0);
  EXPECT_THAT(cluster.column("pods", "spec.containers.0.image"), ElementsAre("v1"));
}

TEST_F(DeclaredJobs, ANewVersionWaitsForTheOldOnesPodsToStop) {
  cluster.stops_are_held = true;
  declare(task().in_job());
  const std::string edited = task().with("image", "v2").in_job();
  EXPECT_EQ(declare(edited), 1);
  EXPECT_EQ(declare(edited), 1);
  cluster.confirm_stop(cluster.names().at(0));
  EXPECT_EQ(declare(edited), 0);
  EXPECT_THAT(cluster.column("pods", "spec.containers.0.image"), ElementsAre("v2"));
}

}  // namespace
}  // namespace podkeeper::testing
