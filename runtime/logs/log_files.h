// A container's log is a series of files, RUN-SEGMENT.log, in the CRI format: TIME STREAM TAG TEXT, where the tag F
// ends a line and P continues in the stream's next record. No file is ever renamed, and the writer holds a lock on
// the one that may still grow, so a reader can follow across rotations without help.
#pragma once

#include <compare>

#include "base/os/files.h"

namespace podkeeper::runtime {

// As a container runtime's, so that a shipper in the group root can read the published file.
inline constexpr mode_t kLogFileMode = 0640;

struct LogSegment {
  std::int64_t run = 0;
  std::int64_t number = 0;

  auto operator<=>(const LogSegment&) const = default;
  std::string file_name() const;
};

// Oldest first.
std::vector<LogSegment> list_log_segments(const Path& directory);

}  // namespace podkeeper::runtime
