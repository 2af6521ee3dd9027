#include "runtime/logs/log_files.h"

#include <algorithm>

#include "base/text.h"

namespace podkeeper::runtime {

std::string LogSegment::file_name() const { return std::to_string(run) + "-" + std::to_string(number) + ".log"; }

std::vector<LogSegment> list_log_segments(const Path& directory) {
  std::vector<LogSegment> segments;
  for (const std::string& name : list_directory(directory).value_or({})) {
    const auto numbers = split(std::string_view{name}.substr(0, name.find('.')), '-');
    const LogSegment segment{parse_integer(numbers.front()).value_or(0), parse_integer(numbers.back()).value_or(0)};
    if (segment.file_name() == name) segments.push_back(segment);
  }
  std::ranges::sort(segments);
  return segments;
}

}  // namespace podkeeper::runtime
