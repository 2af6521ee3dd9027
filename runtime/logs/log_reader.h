#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "runtime/logs/log_files.h"

namespace podkeeper::runtime {

struct LogRecord {
  std::string_view time;
  bool from_stderr = false;
  bool ends_line = true;
  std::string_view text;
};

// Reads the log of one run from its oldest kept record on, across rotations.
class LogReader {
 public:
  enum class Progress : std::uint8_t { kMore, kCaughtUp, kEnded };

  LogReader(Path directory, int run) : directory_{std::move(directory)}, segment_{run, -1} {}

  // Hands over the next few records. After kCaughtUp, more may come once the directory changes.
  Progress read(const std::function<void(const LogRecord&)>& on_record);

  // Files that were rotated away after reading began and before they were reached.
  std::int64_t missed_files() const { return missed_files_; }

 private:
  bool open_next_segment();

  Path directory_;
  LogSegment segment_;
  UniqueFd file_;
  off_t offset_ = 0;
  std::int64_t missed_files_ = 0;
};

}  // namespace podkeeper::runtime
