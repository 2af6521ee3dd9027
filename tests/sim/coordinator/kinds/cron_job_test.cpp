// The simulated clock starts on Friday 2024-10-04, at midnight in UTC.
#include "tests/sim/coordinator/kinds/tasks.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

class CronJobs : public TaskTest {
 protected:
  void schedule(const std::string& when, const std::string& more = "", const std::string& zone = "UTC") {
    cluster.apply(task().in_cron_job(when, "{timeZone: " + zone + ", " + more + "}"));
  }
  // The times at which the Jobs were made.
  std::vector<std::string> runs() const { return cluster.column("jobs", "metadata.creationTimestamp"); }
};

TEST_F(CronJobs, RunOnTimeInTheirZoneAndKeepTheLatestJobs) {
  schedule("30 9 * * sat,mon", "successfulJobsHistoryLimit: 1", "Asia/Kolkata");
  cluster.advance(4 * 24h);
  EXPECT_THAT(runs(), ElementsAre("2024-10-05T04:00:00Z", "2024-10-07T04:00:00Z"));
  EXPECT_THAT(cluster.names("jobs"), ElementsAre("work-28801680", "work-28804560"));
  EXPECT_EQ(cluster.field("cj/work", "status.active.1.name"), "work-28804560");

  for (const std::string& pod : running()) end(pod);
  EXPECT_THAT(cluster.names("jobs"), ElementsAre("work-28804560"));
  EXPECT_THAT(cluster.names(), SizeIs(1));
  EXPECT_EQ(cluster.field("cj/work", "status"),
            R"({"lastScheduleTime":"2024-10-07T04:00:00Z","lastSuccessfulTime":"2024-10-08T00:00:00Z"})");
}

TEST_F(CronJobs, ATimeThatDaylightSavingSkipsDoesNotRun) {
  schedule("30 2 * * *", "", "Australia/Sydney");
  cluster.advance(3 * 24h);
  EXPECT_THAT(runs(), ElementsAre("2024-10-04T16:30:00Z", "2024-10-06T15:30:00Z"));
}

TEST_F(CronJobs, ATimeThatDaylightSavingRepeatsRunsTwice) {
  schedule("30 2 27 10 *", "", "Europe/Berlin");
  cluster.advance(24 * 24h);
  EXPECT_THAT(runs(), ElementsAre("2024-10-27T00:30:00Z", "2024-10-27T01:30:00Z"));
}

TEST_F(CronJobs, AnIntervalCountsFromTheLastRun) {
  schedule("@every 90s");
  cluster.advance(200s);
  EXPECT_THAT(runs(), ElementsAre("2024-10-04T00:01:30Z", "2024-10-04T00:03:00Z"));
}

TEST_F(CronJobs, AShortIntervalGivesOneJobAMinuteThoughNoneIsKept) {
  schedule("@every 5s", "successfulJobsHistoryLimit: 0");
  cluster.advance(5s);
  end(running().at(0));
  cluster.advance(55s);
  EXPECT_THAT(runs(), ElementsAre("2024-10-04T00:01:00Z"));
}

TEST_F(CronJobs, MissedRunsGiveOneJobUnlessTheirDeadlineHasPassed) {
  schedule("@hourly", "suspend: true, startingDeadlineSeconds: 60");
  cluster.advance(200h + 2min);
  cluster.patch("cj/work", "{spec: {suspend: false}}");
  EXPECT_THAT(runs(), IsEmpty());
  EXPECT_THAT(cluster.event_messages("MissSchedule"), ElementsAre(HasSubstr("2024-10-12T08:00:00Z is left out")));

  cluster.patch("cj/work", "{spec: {startingDeadlineSeconds: null}}");
  EXPECT_THAT(runs(), ElementsAre("2024-10-12T08:02:00Z"));
}

TEST_F(CronJobs, ForbidPostponesARunUntilTheActiveJobEnds) {
  schedule("* * * * *", "concurrencyPolicy: Forbid");
  cluster.advance(210s);
  end(running().at(0));
  EXPECT_THAT(runs(), ElementsAre("2024-10-04T00:01:00Z", "2024-10-04T00:03:30Z"));
}

TEST_F(CronJobs, ReplaceDeletesTheActiveJob) {
  schedule("* * * * *", "concurrencyPolicy: Replace");
  cluster.advance(150s);
  EXPECT_THAT(runs(), ElementsAre("2024-10-04T00:02:00Z"));
  EXPECT_THAT(cluster.names(), SizeIs(1));
}

TEST_F(CronJobs, ARunWhoseJobIsGoneIsNotMadeAgain) {
  schedule("* * * * *", "successfulJobsHistoryLimit: 0");
  cluster.advance(1min);
  end(running().at(0));
  cluster.look_at_everything();
  cluster.advance(59s);
  EXPECT_THAT(runs(), IsEmpty());
}

}  // namespace
}  // namespace podkeeper::testing
