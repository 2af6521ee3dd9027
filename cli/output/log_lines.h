#pragma once

#include <array>
#include <string>

#include "runtime/logs/log_reader.h"

namespace podkeeper::cli {

// Joins the records of a log into the lines that its program wrote.
class LogLines {
 public:
  struct Line {
    std::string time;
    std::string text;
    bool complete = false;   // If not, it had no line end, or was too long to hold whole.
    bool continues = false;  // Its beginning has been emitted.
  };
  using Sink = std::function<void(const Line&)>;

  LogLines(Path directory, int run, Sink sink) : reader_{std::move(directory), run}, sink_{std::move(sink)} {}

  runtime::LogReader::Progress read();
  // Emits the lines that have not ended yet.
  void flush();
  std::int64_t missed_files() const { return reader_.missed_files(); }

 private:
  void emit(Line& line);

  runtime::LogReader reader_;
  Sink sink_;
  std::array<Line, 2> unfinished_;
};

}  // namespace podkeeper::cli
