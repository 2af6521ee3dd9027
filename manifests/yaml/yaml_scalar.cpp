#include "manifests/yaml/yaml_scalar.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/text.h"

namespace podkeeper::manifests {
namespace {

bool is_any_of(std::string_view text, std::initializer_list<std::string_view> spellings) {
  return std::ranges::find(spellings, text) != spellings.end();
}

std::optional<std::int64_t> as_integer(std::string_view digits, bool negative) {
  int base = digits.starts_with('0') ? 8 : 10;
  if (const std::string prefix = lower_case(digits.substr(0, 2)); is_any_of(prefix, {"0x", "0o", "0b"})) {
    base = prefix == "0x" ? 16 : (prefix == "0o" ? 8 : 2);
    digits.remove_prefix(2);
  }
  if (digits.starts_with('-')) return std::nullopt;
  return parse_integer((negative ? "-" : "") + std::string{digits}, base);
}

std::optional<json::value> as_number(std::string_view text) {
  if (text.find_first_of("+-.0123456789") != 0) return std::nullopt;
  std::string compact{text};
  if (text.front() != '.') std::erase(compact, '_');
  std::string_view digits = compact;
  const bool negative = digits.starts_with('-');
  if (negative || digits.starts_with('+')) digits.remove_prefix(1);
  if (digits.find_first_of(".0123456789") != 0) return std::nullopt;

  if (const auto integer = as_integer(digits, negative)) return *integer;
  if (is_any_of(digits, {".inf", ".Inf", ".INF", ".nan", ".NaN", ".NAN"}))
    return std::numeric_limits<double>::infinity();
  double real = 0;
  const auto parsed = std::from_chars(digits.begin(), digits.end(), real);
  if (parsed.ec != std::errc{} || parsed.ptr != digits.end()) return std::nullopt;
  if (negative) real = -real;
  // On its way through JSON, 2.0 becomes 2.
  if (real == std::floor(real) && std::abs(real) < 9e18) return static_cast<std::int64_t>(real);
  return real;
}

}  // namespace

json::value resolve_plain_scalar(std::string_view text) {
  if (is_any_of(text, {"", "~", "null", "Null", "NULL"})) return nullptr;
  if (is_any_of(text, {"true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON"})) return true;
  if (is_any_of(text, {"false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF"})) return false;
  return as_number(text).value_or(json::string{text});
}

}  // namespace podkeeper::manifests
