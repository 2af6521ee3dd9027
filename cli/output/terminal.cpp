#include "cli/output/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/os/host.h"
#include "base/text.h"

namespace podkeeper::cli {
namespace {

constexpr std::string_view kReset = "\033[0m";

bool wants_colour() {
  static const bool kWanted =
      output_is_terminal() && environment_variable("NO_COLOR").empty() && environment_variable("TERM") != "dumb";
  return kWanted;
}

// The length of the colour sequence that starts `text`, or 0.
std::size_t colour_sequence_length(std::string_view text) {
  const auto end = text.find_first_not_of("0123456789;", 2);
  return text.starts_with("\033[") && end != std::string_view::npos && text[end] == 'm' ? end + 1 : 0;
}

std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80; });
}

}  // namespace

bool output_is_terminal() { return ::isatty(STDOUT_FILENO) == 1; }

std::string paint(Colour colour, std::string_view text) {
  constexpr std::array<std::string_view, 7> kCodes{"",         "\033[1m",  "\033[2m", "\033[31m",
                                                   "\033[32m", "\033[33m", "\033[36m"};
  if (colour == Colour::kPlain || !wants_colour()) return std::string{text};
  return std::string{kCodes.at(static_cast<std::size_t>(colour))}.append(text).append(kReset);
}

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

bool flush_output() { return std::fflush(stdout) == 0 && std::ferror(stdout) == 0; }

void print_error(std::string_view text) {
  flush_output();
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void print_failure(std::string_view message) {
  std::string text = "error: ";
  for (const std::string_view line : split(message, '\n')) text += printable(line) + "\n";
  print_error(text);
}

std::string sanitized(std::string_view text) {
  if (text.ends_with('\r')) text.remove_suffix(1);
  std::string safe;
  bool coloured = false;
  while (!text.empty()) {
    std::size_t length = colour_sequence_length(text);
    if (length > 0) {
      coloured = wants_colour();
      if (coloured) safe += text.substr(0, length);
    } else if (text.starts_with('\t')) {
      safe += text.substr(0, length = 1);
    } else {
      safe += printable(text.substr(0, length = std::min(text.find_first_of("\t\033", 1), text.size())));
    }
    text.remove_prefix(length);
  }
  return coloured ? safe.append(kReset) : safe;
}

Cell::Cell(std::string_view content, Colour tint) : text{printable(content)}, colour{tint} {}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) print_error("warning: " + printable(warning) + "\n");
}

std::vector<Cell> heading(std::initializer_list<std::string_view> names) {
  std::vector<Cell> cells;
  for (const std::string_view name : names) cells.emplace_back(name, Colour::kBold);
  return cells;
}

void ProgressLine::show(std::string_view text) {
  if (!output_is_terminal() || std::exchange(shown_, text) == text) return;
  // Wrapping is off meanwhile, since only the last of several lines could be erased.
  print("\r\033[K\033[?7l" + paint(Colour::kFaint, printable(text)) + "\033[?7h");
  flush_output();
}

void ProgressLine::print_above(std::string_view text) {
  show("");
  print(printable(text) + "\n");
  flush_output();
}

void Table::add(std::vector<Cell> row) {
  widths_.resize(std::max(widths_.size(), row.size()));
  for (std::size_t column = 0; column < row.size(); ++column)
    widths_[column] = std::max(widths_[column], width_of(row[column].text));
  rows_.push_back(std::move(row));
}

std::string Table::take() {
  constexpr std::size_t kGap = 3;
  std::string text;
  for (const std::vector<Cell>& row : std::exchange(rows_, {})) {
    std::string line = indent_;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line += paint(row[column].colour, row[column].text) +
              std::string(widths_[column] - width_of(row[column].text) + kGap, ' ');
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace podkeeper::cli
