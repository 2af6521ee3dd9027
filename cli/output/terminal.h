#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace podkeeper::cli {

enum class Colour : std::uint8_t { kPlain, kBold, kFaint, kRed, kGreen, kYellow, kCyan };

bool output_is_terminal();
// Adds colour only if standard output is a terminal that wants it.
std::string paint(Colour colour, std::string_view text);

void print(std::string_view text);
// False if anything printed so far could not be written.
bool flush_output();
void print_error(std::string_view text);
// A line "warning: ..." for each, on standard error.
void print_warnings(const std::vector<std::string>& warnings);
// "error: ..." on standard error; the message may have several lines.
void print_failure(std::string_view message);

// A program's output with its tabs, and on a terminal its colours, but no other control character.
std::string sanitized(std::string_view text);

struct Cell {
  Cell(std::string_view content, Colour tint = Colour::kPlain);
  Cell(const std::string& content) : Cell{std::string_view{content}} {}
  Cell(const char* content) : Cell{std::string_view{content}} {}

  std::string text;  // Printable.
  Colour colour;
};

// A table's first row.
std::vector<Cell> heading(std::initializer_list<std::string_view> names);

// One line on a terminal that is rewritten as work goes on. Where the output is no terminal, it shows nothing.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ~ProgressLine() { show(""); }

  void show(std::string_view text);
  // Prints a line that stays.
  void print_above(std::string_view text);

 private:
  std::string shown_;
};

// Columns as wide as their widest cell. Widths carry over from one call of take() to the next.
class Table {
 public:
  explicit Table(std::string indent = "") : indent_{std::move(indent)} {}

  void add(std::vector<Cell> row);
  std::string take();

 private:
  std::string indent_;
  std::vector<std::vector<Cell>> rows_;
  std::vector<std::size_t> widths_;
};

}  // namespace podkeeper::cli
