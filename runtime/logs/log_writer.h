#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "runtime/logs/log_files.h"
#include "runtime/logs/published_log.h"

namespace podkeeper::runtime {

enum class Stream : std::uint8_t { kStdout, kStderr };

// Writes the log of one run, and removes those of all runs but the one before. What the disk refuses is dropped and
// counted, and the log says so once it can be written again.
class LogWriter {
 public:
  LogWriter(LogOptions options, int run);

  void write(Stream stream, std::string_view output, WallTime now);
  // Text without a line end is held back for a moment, so that a line which comes in pieces is one record. This writes
  // what has waited long enough. Call it after write(), and again at the time that it returns.
  std::optional<Instant> write_waiting_text(Moment now);
  // Writes unfinished lines too, and lets followers know that no more will come.
  void close(WallTime now);

  std::int64_t dropped_bytes() const { return dropped_bytes_; }
  const std::string& last_error() const { return last_error_; }
  std::string take_publishing_problem() { return published_ ? published_->take_problem() : ""; }

 private:
  void add_record(Stream stream, std::string_view text, bool ends_line, const std::string& time);
  void write_unfinished_lines(WallTime now);
  void flush(const std::string& time);
  Result<void> append(std::string_view records);
  Result<void> open_next_segment();

  LogOptions options_;
  LogSegment next_segment_;
  UniqueFd file_;
  std::optional<PublishedLog> published_;
  std::int64_t file_bytes_ = 0;
  std::array<std::string, 2> unfinished_lines_;
  std::optional<Instant> unfinished_due_;
  std::string batch_;
  std::int64_t batch_output_bytes_ = 0;
  std::int64_t dropped_bytes_ = 0;
  std::int64_t announced_dropped_bytes_ = 0;
  std::string last_error_;
};

}  // namespace podkeeper::runtime
