#include "manifests/values/cron_schedule.h"

#include <gmock/gmock.h>

namespace podkeeper::manifests {
namespace {

std::vector<int> minutes_of(const std::string& field) {
  const auto schedule = CronSchedule::parse(field + " * * * *");
  std::vector<int> minutes;
  for (int minute = 0; minute < 60; ++minute) {
    if (schedule->has_minute(minute)) minutes.push_back(minute);
  }
  return minutes;
}

TEST(CronSchedule, ReadsListsRangesAndSteps) {
  EXPECT_THAT(minutes_of("5/15"), ::testing::ElementsAre(5, 20, 35, 50));
  EXPECT_THAT(minutes_of("*/25,1-5/2,07"), ::testing::ElementsAre(0, 1, 3, 5, 7, 25, 50));
  EXPECT_THAT(minutes_of("?"), ::testing::SizeIs(60));
  EXPECT_EQ(CronSchedule::parse("@every 1m30.5s")->interval(), 90s);
  EXPECT_TRUE(CronSchedule::parse(" 0\t0 * JAN-mar Sun ")->has_date(3, 9, 0));
  EXPECT_FALSE(CronSchedule::parse("@weekly")->has_date(3, 9, 1));
}

TEST(CronSchedule, EitherDayFieldWillDoUnlessOneIsAStar) {
  EXPECT_TRUE(CronSchedule::parse("0 0 13 * 5")->has_date(1, 12, 5));
  EXPECT_FALSE(CronSchedule::parse("0 0 * * 5")->has_date(1, 12, 4));
  EXPECT_TRUE(CronSchedule::parse("0 0 */2 * 5")->has_date(1, 12, 5));
}

TEST(CronSchedule, SaysWhatIsWrong) {
  for (const auto& [text, cause] : {std::pair{"0 0 * * 7", "weekday \"7\" must be from 0 to 6"},
                                    {"0 22-2 * * *", "ends before it begins"},
                                    {"*/0 * * * *", "must be like"},
                                    {"1,,2 * * * *", "minute"},
                                    {"0 0 L * *", "day \"L\""},
                                    {"0 0 0 * * *", "five fields"},
                                    {"@reboot", "five fields"},
                                    {"@every day", "a duration"},
                                    {"CRON_TZ=UTC 0 0 * * *", "spec.timeZone"}}) {
    const auto schedule = CronSchedule::parse(text);
    ASSERT_FALSE(schedule) << text;
    EXPECT_THAT(schedule.error().message, ::testing::HasSubstr(cause));
  }
}

TEST(TimeZone, IsAnIanaNameAndNeverAPath) {
  for (const char* name : {"UTC", "Europe/Berlin", "Etc/GMT+2"}) EXPECT_EQ(time_zone_problem(name), "") << name;
  for (const char* name : {"", "Local", "localtime", "+02:00", "europe/berlin", "Europe", "Etc/../UTC", "/etc/passwd"})
    EXPECT_NE(time_zone_problem(name), "") << name;
}

}  // namespace
}  // namespace podkeeper::manifests
