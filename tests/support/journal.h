#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace podkeeper::testing {

// What puppets recorded, in order. An event is named like "web SIGTERM".
class Journal {
 public:
  struct Entry {
    Instant time;
    std::string event;
    int pid;
  };

  explicit Journal(std::string_view text);

  const std::vector<Entry>& entries() const { return entries_; }
  std::vector<std::string> events() const;
  std::vector<std::string> events_but_starts() const;
  int count(std::string_view event) const;
  // The latest such entry. Throws if there is none.
  Entry last(std::string_view event) const;
  double seconds_between(std::string_view first, std::string_view second) const;

 private:
  std::vector<Entry> entries_;
};

inline double in_seconds(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

}  // namespace podkeeper::testing
