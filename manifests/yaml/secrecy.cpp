#include "manifests/yaml/secrecy.h"

#include <sys/stat.h>

#include <algorithm>

namespace podkeeper::manifests {
namespace {

constexpr std::string_view kJoinTokenPrefix = "pk1.";
// A token's secret begins beyond this length, and a name that merely starts like a token is shorter.
constexpr std::size_t kShortestJoinToken = 40;

bool is_key_character(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '.' || character == '-' ||
         character == '_';
}

std::string cut_after(std::string_view text, std::size_t last) {
  return last == std::string_view::npos || last + 1 == text.size() ? std::string{text}
                                                                   : std::string{text.substr(0, last + 1)} + "...";
}

}  // namespace

bool is_plain_key(std::string_view key) { return std::ranges::all_of(key, is_key_character); }

std::string key_without_value(std::string_view key) { return cut_after(key, key.find_first_of(":=")); }

std::string without_next_line(std::string_view value) {
  return cut_after(value, value.find_first_of(":=", value.find_first_of(" \n")));
}

bool has_join_token(std::string_view text) { return without_join_tokens(text) != text; }

std::string without_join_tokens(std::string_view text) {
  std::string rest;
  for (auto start = text.find(kJoinTokenPrefix); start != std::string_view::npos; start = text.find(kJoinTokenPrefix)) {
    rest += text.substr(0, start);
    text.remove_prefix(start);
    const std::string_view word{text.begin(), std::ranges::find_if_not(text, is_key_character)};
    rest += word.size() < kShortestJoinToken ? word : "(a join token)";
    text.remove_prefix(word.size());
  }
  return rest.append(text);
}

bool is_readable_by_all(const Path& file) {
  const auto allows = [](const Path& path, mode_t right) {
    struct stat info{};
    return ::stat(path.c_str(), &info) == 0 && (info.st_mode & right) != 0;
  };
  std::error_code missing;
  Path place = std::filesystem::canonical(file, missing);
  if (!is_regular_file(place, missing) || !allows(place, S_IROTH)) return false;
  while (place.has_relative_path()) {
    place = place.parent_path();
    if (!allows(place, S_IXOTH)) return false;
  }
  return true;
}

}  // namespace podkeeper::manifests
