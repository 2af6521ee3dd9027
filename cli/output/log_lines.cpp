#include "cli/output/log_lines.h"

namespace podkeeper::cli {
namespace {

constexpr std::size_t kLongestLine = 1U << 20U;

}  // namespace

runtime::LogReader::Progress LogLines::read() {
  const auto progress = reader_.read([this](const runtime::LogRecord& record) {
    Line& line = unfinished_.at(record.from_stderr ? 1 : 0);
    if (line.text.empty()) line.time = record.time;
    line.text += record.text;
    line.complete = record.ends_line;
    if (line.complete || line.text.size() >= kLongestLine) emit(line);
  });
  if (progress == runtime::LogReader::Progress::kEnded) flush();
  return progress;
}

void LogLines::flush() {
  for (Line& line : unfinished_) {
    if (!line.text.empty()) emit(line);
  }
}

void LogLines::emit(Line& line) {
  sink_(line);
  line.text.clear();
  line.continues = !line.complete;
}

}  // namespace podkeeper::cli
