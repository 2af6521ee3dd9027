#pragma once

#include <fmt/core.h>

#include "base/time.h"

namespace podkeeper::cli {

// A stretch of time, drawn as one line of marks.
class Bar {
 public:
  static constexpr std::size_t kWidth = 32;

  explicit Bar(Duration span) : span_{std::max<Duration>(span, 1ms)} {}

  void fill(Duration from, Duration to, char mark) {
    for (std::size_t column = column_of(from); column <= std::max(column_of(to - 1ns), column_of(from)); ++column)
      marks_[column] = mark;
  }
  void mark(Duration at, char mark) { marks_[column_of(at)] = mark; }
  const std::string& text() const { return marks_; }
  std::string axis() const { return fmt::format("0s{:>{}}", format_duration(span_), kWidth - 2); }

 private:
  std::size_t column_of(Duration time) const {
    return std::min(static_cast<std::size_t>(std::max(time, 0ns) / 1.0ns / (span_ / 1.0ns) * kWidth), kWidth - 1);
  }

  Duration span_;
  std::string marks_ = std::string(kWidth, '.');
};

}  // namespace podkeeper::cli
