#include "runtime/logs/log_reader.h"

#include <fcntl.h>
#include <sys/file.h>

#include <array>

#include "base/text.h"

namespace podkeeper::runtime {
namespace {

LogRecord parse_record(std::string_view line) {
  const auto take_column = [&] {
    const std::string_view word = line.substr(0, line.find(' '));
    line.remove_prefix(std::min(word.size() + 1, line.size()));
    return word;
  };
  LogRecord record;
  record.time = take_column();
  record.from_stderr = take_column() == "stderr";
  record.ends_line = take_column() != "P";
  record.text = line;
  return record;
}

bool may_grow(const UniqueFd& file) {
  if (::flock(file.get(), LOCK_SH | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  ::flock(file.get(), LOCK_UN);
  return false;
}

}  // namespace

LogReader::Progress LogReader::read(const std::function<void(const LogRecord&)>& on_record) {
  if (!file_ && !open_next_segment()) return Progress::kEnded;
  // Asked before reading, so that nothing can be written between the last read and the answer.
  const bool growing = may_grow(file_);
  std::array<char, 65536> buffer;
  const ssize_t count = ::pread(file_.get(), buffer.data(), buffer.size(), offset_);
  const std::string_view chunk{buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
  if (const auto last_newline = chunk.rfind('\n'); last_newline != std::string_view::npos) {
    for (const std::string_view line : split(chunk.substr(0, last_newline), '\n')) on_record(parse_record(line));
    offset_ += static_cast<off_t>(last_newline + 1);
    return Progress::kMore;
  }
  if (growing) return Progress::kCaughtUp;
  return open_next_segment() ? Progress::kMore : Progress::kEnded;
}

bool LogReader::open_next_segment() {
  for (const LogSegment& segment : list_log_segments(directory_)) {
    if (segment.run != segment_.run || segment <= segment_) continue;
    auto file = open_file(directory_ / segment.file_name(), O_RDONLY);
    // Rotated away since the listing, which may lack newer ones by now.
    if (!file && file.error().is_errno(ENOENT) && !std::filesystem::is_symlink(directory_ / segment.file_name()))
      return open_next_segment();
    if (!file) continue;
    if (file_) missed_files_ += segment.number - segment_.number - 1;
    file_ = std::move(*file);
    segment_ = segment;
    offset_ = 0;
    return true;
  }
  return false;
}

}  // namespace podkeeper::runtime
