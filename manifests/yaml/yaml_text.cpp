#include "manifests/yaml/yaml_text.h"

#include <iconv.h>

#include "manifests/yaml/yaml_reader.h"

namespace podkeeper::manifests {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::optional<std::string> from_utf16(std::string_view bytes) {
  iconv_t converter = ::iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  std::string text(bytes.size() * 2, '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  ::iconv(converter, &in, &in_left, &out, &out_left);
  ::iconv_close(converter);
  if (in_left > 0) return std::nullopt;
  text.resize(text.size() - out_left);
  return text;
}

// Files joined with `cat` keep the byte order mark of each.
std::string with_plain_line_ends(std::string_view text) {
  std::string plain;
  plain.reserve(text.size() + 8);
  while (!text.empty()) {
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    const std::string_view line{text.begin(),
                                std::ranges::find_if(text, [](char c) { return c == '\r' || c == '\n'; })};
    plain.append(line).push_back('\n');
    text.remove_prefix(line.size());
    text.remove_prefix(std::min<std::size_t>(text.size(), text.starts_with("\r\n") ? 2 : 1));
  }
  return plain;
}

// JSON spells a character beyond U+FFFF as two \u escapes, which YAML does not allow.
std::string with_joined_surrogates(std::string text) {
  if (text.find("\\u") == std::string::npos || !parse_json(text)) return text;
  constexpr std::size_t kPairLength = 12;
  std::string joined;
  for (std::string_view rest = text; !rest.empty();) {
    const std::int64_t unit = rest.starts_with("\\u") ? parse_integer(rest.substr(2, 4), 16).value_or(0) : 0;
    const bool starts_pair = unit >= 0xd800 && unit < 0xdc00;
    const std::string_view piece = rest.substr(0, starts_pair ? kPairLength : (rest.front() == '\\' ? 2 : 1));
    joined += starts_pair ? JsonView{parse_json("\"" + std::string{piece} + "\"").value_or({})}.string() : piece;
    rest.remove_prefix(piece.size());
  }
  return joined;
}

// yaml-cpp queues a whole line of opening brackets before it reports the first, which takes seconds and gigabytes.
// This scan cannot see quoting, so it allows far more than the limit that the reader then applies.
std::optional<std::size_t> find_runaway_nesting(std::string_view text) {
  int depth = 0;
  char previous = ',';
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char next = text[index];
    if ((next == '[' || next == '{') && std::string_view{"[{,:-"}.find(previous) != std::string_view::npos) ++depth;
    if ((next == ']' || next == '}') && depth > 0) --depth;
    if (depth > 100 * kDeepestNesting) return index;
    if (next != ' ' && next != '\n') previous = next;
  }
  return std::nullopt;
}

}  // namespace

std::string nesting_limit_message() { return "nested more than " + std::to_string(kDeepestNesting) + " levels deep"; }

std::optional<std::string> prepare_yaml_text(std::string_view bytes, Diagnostics& diagnostics) {
  std::string text;
  const auto refuse = [&](std::size_t offset, std::string message) {
    const auto line = text.empty() ? 0 : std::ranges::count(std::string_view{text}.substr(0, offset), '\n') + 1;
    diagnostics.push_back({.line = static_cast<int>(line), .message = std::move(message)});
    return std::nullopt;
  };

  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    const auto converted = from_utf16(bytes);
    if (!converted) return refuse(0, "the file starts as UTF-16 but is not; save it as UTF-8");
    text = with_plain_line_ends(*converted);
  } else {
    text = with_plain_line_ends(bytes);
  }
  // yaml-cpp takes the second of these for the end of the input.
  if (const auto at = text.find_first_of(std::string_view{"\0\4", 2}); at != std::string::npos) {
    return refuse(at,
                  "the control character " + printable(text.substr(at, 1)) + " is not text; save the file as UTF-8");
  }
  if (const auto at = find_runaway_nesting(text)) return refuse(*at, nesting_limit_message());
  // Without an end marker, an unclosed quote silently swallows the rest of the file.
  return with_joined_surrogates(std::move(text)) + "...\n";
}

}  // namespace podkeeper::manifests
