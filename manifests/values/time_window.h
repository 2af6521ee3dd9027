#pragma once

#include <bitset>

#include "base/result.h"
#include "base/time.h"

namespace podkeeper::manifests {

// Some hours of some weekdays: "Sat,Sun 03:00-05:00", "Mon-Fri 23:00-01:00" or "02:00-04:00". It knows no time zone.
class TimeWindow {
 public:
  static Result<TimeWindow> parse(std::string_view text);

  // For how long it has been open at that minute of that day; absent if it is closed. Sunday is the weekday 0. A window
  // that passes midnight belongs to the day on which it opens.
  std::optional<Duration> open_for(int weekday, int minute) const;

 private:
  std::bitset<7> weekdays_;
  int opens_ = 0;  // In minutes, as is the length.
  int length_ = 0;
};

}  // namespace podkeeper::manifests
