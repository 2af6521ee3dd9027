#include "runtime/logs/log_writer.h"

#include <fcntl.h>
#include <sys/file.h>

#include <tuple>

namespace podkeeper::runtime {

// Longer lines are split, as containerd splits them.
constexpr std::size_t kLongestText = 16384;
constexpr std::size_t kRecordOverhead = std::string_view{"2006-01-02T15:04:05.000000000Z stdout F \n"}.size();
// A flood of empty lines grows fortyfold as records; this bounds the memory that it takes.
constexpr std::size_t kLargestBatch = 32768;
constexpr Duration kPartialLineDelay = 500ms;

LogWriter::LogWriter(LogOptions options, int run) : options_{std::move(options)}, next_segment_{run, 0} {
  const Path directory = options_.directory;
  if (run > 0) {
    for (const LogSegment& old : list_log_segments(directory)) {
      if (old.run != run - 1) ::unlink((directory / old.file_name()).c_str());
    }
  }
  if (!options_.published_directory.empty()) published_.emplace(options_, run);
  // A failure is met again, and counted, at the first write.
  std::ignore = open_next_segment();
}

void LogWriter::write(Stream stream, std::string_view output, WallTime now) {
  const std::string time = format_rfc3339_nano(now);
  const std::size_t longest = std::min<std::size_t>(kLongestText, options_.max_file_bytes - kRecordOverhead);
  std::string& line = unfinished_lines_.at(static_cast<std::size_t>(stream));
  while (!output.empty()) {
    const std::string_view room = output.substr(0, longest - line.size());
    const std::string_view text = room.substr(0, room.find('\n'));
    line += text;
    output.remove_prefix(text.size());
    if (output.empty()) break;
    const bool ends_line = output.front() == '\n';
    if (ends_line) output.remove_prefix(1);
    add_record(stream, line, ends_line, time);
    line.clear();
    if (std::ranges::all_of(unfinished_lines_, &std::string::empty)) unfinished_due_.reset();
  }
  flush(time);
}

std::optional<Instant> LogWriter::write_waiting_text(Moment now) {
  if (std::ranges::all_of(unfinished_lines_, &std::string::empty)) return std::nullopt;
  if (!unfinished_due_) unfinished_due_ = now.monotonic + kPartialLineDelay;
  if (now.monotonic >= *unfinished_due_) write_unfinished_lines(now.wall);
  return unfinished_due_;
}

void LogWriter::write_unfinished_lines(WallTime now) {
  unfinished_due_.reset();
  const std::string time = format_rfc3339_nano(now);
  for (const Stream stream : {Stream::kStdout, Stream::kStderr}) {
    const std::string line = std::exchange(unfinished_lines_.at(static_cast<std::size_t>(stream)), {});
    if (!line.empty()) add_record(stream, line, false, time);
  }
  flush(time);
}

void LogWriter::close(WallTime now) {
  write_unfinished_lines(now);
  // Closing alone would notify followers before it releases the lock.
  ::flock(file_.get(), LOCK_UN);
  file_.reset();
  if (published_) published_->close();
}

void LogWriter::add_record(Stream stream, std::string_view text, bool ends_line, const std::string& time) {
  const std::size_t grown = batch_.size() + text.size() + kRecordOverhead;
  if (grown > kLargestBatch || std::cmp_greater(file_bytes_ + grown, options_.max_file_bytes)) flush(time);
  batch_.append(time).append(stream == Stream::kStdout ? " stdout " : " stderr ").append(ends_line ? "F " : "P ");
  batch_.append(text).push_back('\n');
  batch_output_bytes_ += std::ssize(text) + (ends_line ? 1 : 0);
}

void LogWriter::flush(const std::string& time) {
  if (dropped_bytes_ > announced_dropped_bytes_ &&
      append(time + " stderr F podkeeper: " + std::to_string(dropped_bytes_ - announced_dropped_bytes_) +
             " bytes of output were dropped\n")) {
    announced_dropped_bytes_ = dropped_bytes_;
  }
  if (batch_.empty()) return;
  if (const auto written = append(batch_); !written) {
    dropped_bytes_ += batch_output_bytes_;
    last_error_ = written.error().message;
  }
  batch_.clear();
  batch_output_bytes_ = 0;
}

Result<void> LogWriter::append(std::string_view records) {
  if (!file_ || file_bytes_ + std::ssize(records) > options_.max_file_bytes) {
    if (auto opened = open_next_segment(); !opened) return opened;
  }
  auto written = write_all(file_.get(), options_.directory, records);
  if (written) file_bytes_ += std::ssize(records);
  if (written && published_) published_->append(records);
  // Half a record would run into the next one.
  if (!written) std::ignore = ::ftruncate(file_.get(), file_bytes_);
  return written;
}

Result<void> LogWriter::open_next_segment() {
  const Path directory = options_.directory;
  if (!file_) {
    if (auto made = make_directories(directory); !made) return made;
  }
  if (const LogSegment oldest{next_segment_.run, next_segment_.number - options_.max_files}; oldest.number >= 0)
    ::unlink((directory / oldest.file_name()).c_str());
  const Path path = directory / next_segment_.file_name();
  // One that a killed shim left is replaced and not emptied, since a shipper may be reading it.
  ::unlink(path.c_str());
  auto file = open_file(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND, kLogFileMode);
  if (!file) return file.error();
  // In this order, so that one segment is locked at every moment.
  ::flock(file->get(), LOCK_EX | LOCK_NB);
  ::flock(file_.get(), LOCK_UN);
  file_ = std::move(*file);
  file_bytes_ = 0;
  ++next_segment_.number;
  if (published_) published_->begin_segment(path);
  return {};
}

}  // namespace podkeeper::runtime
