#include "manifests/values/time_window.h"

#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::manifests {
namespace {

// The whole hours of the week at which it is open, from Sunday's midnight.
std::vector<int> open_hours(std::string_view text) {
  const TimeWindow window = testing::must(TimeWindow::parse(text));
  std::vector<int> hours;
  for (int hour = 0; hour < 7 * 24; ++hour) {
    if (window.open_for(hour / 24, hour % 24 * 60)) hours.push_back(hour);
  }
  return hours;
}

TEST(TimeWindow, IsOpenFromItsFirstMinuteUntilBeforeItsLast) {
  using ::testing::ElementsAre;
  EXPECT_THAT(open_hours("Sat,Sun 03:00-05:00"), ElementsAre(3, 4, 147, 148));
  EXPECT_THAT(open_hours(" saturday, SUN  3:00 - 5:00 "), ElementsAre(3, 4, 147, 148));
  EXPECT_THAT(open_hours("Sat-Mon 00:00-00:01"), ElementsAre(0, 24, 144));
  EXPECT_THAT(open_hours("Sat 23:00-01:00"), ElementsAre(0, 167));
  EXPECT_THAT(open_hours("00:00-24:00"), ::testing::SizeIs(7 * 24));
  EXPECT_EQ(testing::must(TimeWindow::parse("Sat 23:00-01:00")).open_for(0, 30), 90min);
}

TEST(TimeWindow, AMistakeIsRefused) {
  for (const char* text : {"", "Sat", "Sat 03:00", "Sat 3-5", "Sat 03:00-03:00", "Sat 03:60-05:00", "24:00-01:00",
                           "03:00-24:01", "Sut 03:00-05:00", "Sat, 03:00-05:00", "Mon-Wed-Fri 03:00-05:00"})
    EXPECT_FALSE(TimeWindow::parse(text)) << text;
}

}  // namespace
}  // namespace podkeeper::manifests
