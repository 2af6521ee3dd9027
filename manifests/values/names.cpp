#include "manifests/values/names.h"

#include <arpa/inet.h>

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

std::string_view dns_label_problem(std::string_view name) {
  if (name.size() > 63) return "is longer than 63 characters";
  if (!is_dns_word(name)) return "must be lower-case letters and digits, with '-' allowed between them";
  return {};
}

std::string_view dns_subdomain_problem(std::string_view name) {
  if (name.size() > 253) return "is longer than 253 characters";
  if (!std::ranges::all_of(split(name, '.'), is_dns_word))
    return "must be lower-case letters and digits, with '-' and '.' allowed between them";
  return {};
}

std::string_view qualified_name_problem(std::string_view name) {
  if (const auto slash = name.find('/'); slash != std::string_view::npos) {
    if (!dns_subdomain_problem(name.substr(0, slash)).empty())
      return "must have a lower-case domain name before the '/'";
    name.remove_prefix(slash + 1);
  }
  return name.empty() ? "lacks a name" : label_value_problem(name);
}

std::string_view label_value_problem(std::string_view value) {
  if (value.size() > 63) return "is longer than 63 characters";
  if (!value.empty() && !is_word(value, is_letter_or_digit, "-_."))
    return "must be letters and digits, with '-', '_' and '.' allowed between them";
  return {};
}

std::string_view port_name_problem(std::string_view name) {
  if (name.size() > 15) return "is longer than 15 characters";
  if (std::ranges::none_of(name, is_lower) && is_dns_word(name))
    return "is a port name, which needs a letter; a port number takes no quotes";
  if (!is_dns_word(name) || name.find("--") != std::string_view::npos)
    return "must be lower-case letters and digits, with single '-' allowed between them";
  return {};
}

std::string_view variable_name_problem(std::string_view name) {
  const bool valid = std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~' && c != '='; });
  return valid ? "" : "must be printable ASCII without '='";
}

std::string_view service_name_problem(std::string_view name) {
  return dns_label_problem(name).empty() && !is_lower(name.front()) ? "must start with a letter"
                                                                    : dns_label_problem(name);
}

std::string_view search_domain_problem(std::string_view name) {
  if (name == ".") return {};
  std::string plain{name.substr(0, name.size() - (name.ends_with('.') ? 1 : 0))};
  std::erase(plain, '_');
  return dns_subdomain_problem(plain);
}

std::string_view sysctl_name_problem(std::string_view name) {
  return name.size() <= 253 && is_word(name, is_lower_or_digit, "-_./") ? "" : "is not a name like net.core.somaxconn";
}

std::string_view address_range_problem(std::string_view range) {
  const auto parts = split(trim(range), '/');
  const std::int64_t bits = parse_integer(parts.back()).value_or(-1);
  const std::int64_t most = range.find(':') == std::string_view::npos ? 32 : 128;
  const bool valid = parts.size() == 2 && ip_address_problem(parts[0]).empty() && bits >= 0 && bits <= most;
  return valid ? "" : "is not a range like 192.0.2.0/24";
}

std::string_view data_key_problem(std::string_view key) {
  if (key.size() > 253) return "is longer than 253 characters";
  if (key == "." || key.starts_with("..")) return "must not be '.' or start with '..'";
  const auto allowed = [](char c) { return is_letter_or_digit(c) || c == '-' || c == '_' || c == '.'; };
  return !key.empty() && std::ranges::all_of(key, allowed) ? "" : "must be letters, digits, '-', '_' and '.'";
}

std::string_view ip_address_problem(std::string_view address) {
  in6_addr parsed{};
  const bool valid = address.find('\0') == std::string_view::npos &&
                     ::inet_pton(address.find(':') == std::string_view::npos ? AF_INET : AF_INET6,
                                 std::string{address}.c_str(), &parsed) == 1;
  return valid ? "" : "is not an IP address";
}

std::string_view inner_path_problem(std::string_view path) {
  return path.starts_with('/') ? "must be a relative path" : host_path_problem(path);
}

std::string_view host_path_problem(std::string_view path) {
  return std::ranges::count(split(path, '/'), "..") > 0 ? "must not contain '..'" : "";
}

std::string_view header_name_problem(std::string_view name) {
  const bool valid = std::ranges::all_of(name, [](char c) { return is_letter_or_digit(c) || c == '-'; });
  return valid ? "" : "must be letters, digits and '-'";
}

}  // namespace podkeeper::manifests
