#include "base/text.h"

#include <utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>

namespace podkeeper {
namespace {

constexpr std::string_view kSpace = " \t\r\n";
constexpr std::string_view kHexDigits = "0123456789abcdef";

std::string escape(char byte) {
  if (byte == '\n') return "\\n";
  if (byte == '\r') return "\\r";
  if (byte == '\t') return "\\t";
  const auto value = static_cast<unsigned char>(byte);
  return {'\\', 'x', kHexDigits[value / 16], kHexDigits[value % 16]};
}

// Insertions, deletions, replacements and swaps of neighbours count one each.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      cost[i][j] =
          std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost.back().back();
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  pieces.push_back(text);
  return pieces;
}

std::vector<std::string_view> words(std::string_view text) {
  std::vector<std::string_view> found;
  while (!(text = trim(text)).empty()) {
    found.push_back(text.substr(0, text.find_first_of(kSpace)));
    text.remove_prefix(found.back().size());
  }
  return found;
}

std::string_view trim(std::string_view text) {
  const auto first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

bool has_word(std::string_view text, std::string_view word) { return std::ranges::count(words(text), word) > 0; }

std::string upper_case(std::string_view text) {
  std::string upper{text};
  for (char& letter : upper) {
    if (letter >= 'a' && letter <= 'z') letter -= 'a' - 'A';
  }
  return upper;
}

std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::optional<std::int64_t> parse_integer(std::string_view text, int base) {
  std::int64_t value = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), value, base);
  if (parsed.ec != std::errc{} || parsed.ptr != text.end()) return std::nullopt;
  return value;
}

std::int64_t keyed_number(std::string_view text, std::string_view key) {
  const auto pieces = words(text);
  const auto found = std::ranges::find(pieces, key);
  return pieces.end() - found < 2 ? 0 : parse_integer(found[1]).value_or(0);
}

std::string format_bytes(std::int64_t count) {
  constexpr std::array<std::string_view, 7> kUnits{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
  std::size_t unit = 0;
  while (unit + 1 < kUnits.size() && count >> (10 * (unit + 1)) > 0) ++unit;
  const std::int64_t tenths = unit == 0 ? 0 : (count >> (10 * (unit - 1))) % 1024 * 10 / 1024;
  return std::to_string(count >> (10 * unit)) + (tenths > 0 ? "." + std::to_string(tenths) : "") +
         std::string{kUnits.at(unit)};
}

std::string counted(std::size_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string{noun} + (count == 1 ? "" : "s");
}

bool is_valid_utf8(std::string_view text) { return utf8::is_valid(text.begin(), text.end()); }

std::string repair_utf8(std::string_view text, std::string (*replace)(char)) {
  std::string repaired;
  for (const char* bad = nullptr; (bad = utf8::find_invalid(text.begin(), text.end())) != text.end();) {
    repaired.append(text.begin(), bad).append(replace != nullptr ? replace(*bad) : "\uFFFD");
    text = {bad + 1, text.end()};
  }
  return repaired.append(text);
}

std::string printable(std::string_view text) {
  const std::string valid = repair_utf8(text, escape);
  std::string safe;
  for (auto next = valid.begin(); next != valid.end();) {
    const auto start = next;
    const std::uint32_t code = utf8::unchecked::next(next);
    const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    for (const char byte : std::string_view{start, next}) is_control ? safe += escape(byte) : safe += byte;
  }
  return safe;
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 100;
  return "\"" + printable(text.substr(0, kLongest)) + (text.size() > kLongest ? "...\"" : "\"");
}

std::optional<std::string_view> nearest(std::string_view word, const std::vector<std::string_view>& candidates) {
  constexpr std::size_t kLongestName = 64;
  if (word.size() > kLongestName) return std::nullopt;
  std::optional<std::string_view> best;
  std::size_t best_distance = std::max<std::size_t>(word.size() / 3, 1) + 1;
  for (const std::string_view candidate : candidates) {
    const std::size_t distance = edit_distance(lower_case(word), lower_case(candidate));
    if (distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

std::string suggestion(std::string_view word, const std::vector<std::string_view>& candidates) {
  const auto meant = nearest(word, candidates);
  return meant ? "; did you mean " + quote(*meant) + "?" : "";
}

std::string short_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  std::string digits;
  for (; digits.size() < 16; hash /= 16) digits += kHexDigits[hash % 16];
  return digits;
}

}  // namespace podkeeper
