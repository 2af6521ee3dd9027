#include "runtime/images/reference.h"

#include <algorithm>

#include "base/text.h"

namespace podkeeper::runtime {
namespace {

constexpr std::size_t kLongestName = 255;
constexpr std::size_t kLongestTag = 128;
constexpr std::size_t kDigestDigits = 64;

bool is_plain(char letter) { return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9'); }
bool is_capital(char letter) { return letter >= 'A' && letter <= 'Z'; }

bool is_word(std::string_view text, std::string_view others) {
  return !text.empty() && std::ranges::all_of(text, [&](char letter) {
    return is_plain(letter) || is_capital(letter) || others.find(letter) != std::string::npos;
  });
}

bool is_path_part(std::string_view part) {
  return is_word(part, "._-") && std::ranges::none_of(part, is_capital) && is_plain(part.front()) &&
         is_plain(part.back());
}

bool is_tag(std::string_view tag) {
  return is_word(tag, "._-") && tag.size() <= kLongestTag && tag.front() != '.' && tag.front() != '-';
}

}  // namespace

ReferenceParts ReferenceParts::of(std::string_view text) {
  const std::string_view tagged = text.substr(0, text.find('@'));
  // A colon before the last slash is a registry's port.
  const std::string_view name = tagged.substr(0, tagged.find(':', tagged.rfind('/') + 1));
  return {name, tagged.substr(name.size()), text.substr(tagged.size())};
}

Result<ImageReference> ImageReference::parse(std::string_view text) {
  const auto invalid = [&](const std::string& cause) { return Error{quote(text) + " is no image's name: " + cause}; };
  if (text.find("://") != std::string::npos) return invalid("leave out the part up to ://");
  auto [name, tag, digest] = ReferenceParts::of(text);
  if (name.size() > kLongestName) return invalid("it is longer than 255 characters");
  if (!digest.empty() && digits_of_digest(digest.substr(1)).empty())
    return invalid("a digest is sha256: and 64 hexadecimal digits");
  if (!tag.empty() && !is_tag(tag.substr(1))) return invalid("a tag has up to 128 letters, digits, and _ . -");

  ImageReference reference{.registry = "docker.io", .version = std::string{digest.empty() ? tag : digest}};
  if (reference.version.empty()) reference.version = ":latest";
  const std::string_view first = name.substr(0, name.find('/'));
  if (first != name && (first.find_first_of(".:") != std::string::npos || first == "localhost")) {
    if (!is_registry_name(first)) return invalid("its registry must be a host name, with or without a port");
    if (first != "index.docker.io") reference.registry = first;
    name.remove_prefix(first.size() + 1);
  }
  if (!std::ranges::all_of(split(name, '/'), is_path_part))
    return invalid("its path must be of small letters and digits, with / . _ or - between them");
  const bool is_official = reference.registry == "docker.io" && name.find('/') == std::string::npos;
  reference.path = (is_official ? "library/" : "") + std::string{name};
  return reference;
}

std::string_view familiar_name(std::string_view name) {
  for (const std::string_view implied : {"docker.io/library/", "docker.io/"}) {
    if (name.starts_with(implied)) return name.substr(implied.size());
  }
  return name;
}

bool is_registry_name(std::string_view text) {
  const auto parts = split(text, ':');
  const std::int64_t port = parts.size() == 2 ? parse_integer(parts.back()).value_or(0) : std::ssize(parts) == 1;
  return is_word(parts.front(), ".-") && (is_plain(text.front()) || is_capital(text.front())) && port > 0 &&
         port <= UINT16_MAX;
}

std::string_view digits_of_digest(std::string_view digest) {
  constexpr std::string_view kAlgorithm = "sha256:";
  const std::string_view digits = digest.starts_with(kAlgorithm) ? digest.substr(kAlgorithm.size()) : "";
  return digits.size() == kDigestDigits && digits.find_first_not_of("0123456789abcdef") == std::string::npos ? digits
                                                                                                             : "";
}

}  // namespace podkeeper::runtime
