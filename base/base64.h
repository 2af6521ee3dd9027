#pragma once

#include <string>
#include <string_view>

namespace podkeeper {

inline bool is_base64_digit(char c) {
  return (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '+' || c == '/';
}

std::string encode_base64(std::string_view bytes);
// Skips line ends, and stops at the first other character that is not a digit. The padding may be missing.
std::string decode_base64(std::string_view text);

// With - and _ for + and /, and no padding: it needs no quotes in a shell, a URL or YAML.
std::string encode_base64_url(std::string_view bytes);
std::string decode_base64_url(std::string_view text);

}  // namespace podkeeper
