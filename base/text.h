#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace podkeeper {

// Empty pieces are kept.
std::vector<std::string_view> split(std::string_view text, char separator);
// The pieces between runs of white space.
std::vector<std::string_view> words(std::string_view text);
std::string_view trim(std::string_view text);
inline std::string_view last_bytes(std::string_view text, std::size_t count) {
  return text.size() > count ? text.substr(text.size() - count) : text;
}
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);
bool has_word(std::string_view text, std::string_view word);
std::optional<std::int64_t> parse_integer(std::string_view text, int base = 10);
// The number after the word `key`, as in the files of /proc and of a cgroup; 0 if there is none.
std::int64_t keyed_number(std::string_view text, std::string_view key);

template <class Range>
std::string join(const Range& pieces, std::string_view separator) {
  std::string joined;
  bool first = true;
  for (const auto& piece : pieces) {
    if (!std::exchange(first, false)) joined += separator;
    joined += piece;
  }
  return joined;
}

// "1 pod", "2 pods"
std::string counted(std::size_t count, std::string_view noun);

// "512", "1.5Ki", "100Mi"
std::string format_bytes(std::int64_t count);

bool is_valid_utf8(std::string_view text);
// Replaces each byte that is not UTF-8 by what `replace` makes of it, or else by U+FFFD.
std::string repair_utf8(std::string_view text, std::string (*replace)(char) = nullptr);

// One line that is safe on a terminal: control characters and stray bytes become escapes.
std::string printable(std::string_view text);
// The same in double quotes and cut to a readable length, for messages.
std::string quote(std::string_view text);

// The candidate that `word` is most likely a misspelling of.
std::optional<std::string_view> nearest(std::string_view word, const std::vector<std::string_view>& candidates);
// `; did you mean "x"?`, or nothing.
std::string suggestion(std::string_view word, const std::vector<std::string_view>& candidates);

// The FNV-1a hash, in hex. It is the same in every release, so it may be used in stored names.
std::string short_hash(std::string_view text);

}  // namespace podkeeper
