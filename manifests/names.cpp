#include "manifests/names.h"

#include <algorithm>

#include "base/text.h"

namespace podkeeper::manifests {
namespace {

bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_lower_or_digit(char c) { return is_lower(c) || (c >= '0' && c <= '9'); }
bool is_letter_or_digit(char c) { return is_lower_or_digit(c) || (c >= 'A' && c <= 'Z'); }

// Made of `plain` characters, with those of `inner` allowed between them.
bool is_word(std::string_view text, bool (*plain)(char), std::string_view inner) {
  return !text.empty() && plain(text.front()) && plain(text.back()) &&
         std::ranges::all_of(text, [&](char c) { return plain(c) || inner.find(c) != std::string_view::npos; });
}

bool is_dns_word(std::string_view text) { return is_word(text, is_lower_or_digit, "-"); }

}  // namespace

std::string_view dns_label_fault(std::string_view name) {
  if (name.size() > 63) return "is longer than 63 characters";
  if (!is_dns_word(name)) return "must be lower-case letters and digits, with '-' allowed between them";
  return {};
}

std::string_view dns_subdomain_fault(std::string_view name) {
  if (name.size() > 253) return "is longer than 253 characters";
  if (!std::ranges::all_of(split(name, '.'), is_dns_word)) {
    return "must be lower-case letters and digits, with '-' and '.' allowed between them";
  }
  return {};
}

std::string_view qualified_name_fault(std::string_view name) {
  if (const auto slash = name.find('/'); slash != std::string_view::npos) {
    if (!dns_subdomain_fault(name.substr(0, slash)).empty()) return "must have a lower-case domain name before the '/'";
    name.remove_prefix(slash + 1);
  }
  return name.empty() ? "lacks a name" : label_value_fault(name);
}

std::string_view label_value_fault(std::string_view value) {
  if (value.size() > 63) return "is longer than 63 characters";
  if (!value.empty() && !is_word(value, is_letter_or_digit, "-_.")) {
    return "must be letters and digits, with '-', '_' and '.' allowed between them";
  }
  return {};
}

std::string_view port_name_fault(std::string_view name) {
  if (name.size() > 15) return "is longer than 15 characters";
  if (std::ranges::none_of(name, is_lower) && is_dns_word(name))
    return "is a port name, which needs a letter; a port number takes no quotes";
  if (!is_dns_word(name) || name.find("--") != std::string_view::npos) {
    return "must be lower-case letters and digits, with single '-' allowed between them";
  }
  return {};
}

std::string_view variable_name_fault(std::string_view name) {
  const bool valid = std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~' && c != '='; });
  return valid ? "" : "must be printable ASCII without '='";
}

std::string_view header_name_fault(std::string_view name) {
  const bool valid = std::ranges::all_of(name, [](char c) { return is_letter_or_digit(c) || c == '-'; });
  return valid ? "" : "must be letters, digits and '-'";
}

}  // namespace podkeeper::manifests
