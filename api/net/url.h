// URLs, by Boost.URL. That accepts only what RFC 3986 allows, and real clients and servers send more, such as a bare
// `[` or `%`. So these functions escape such characters before they parse.
#pragma once

#include <map>
#include <optional>
#include <string>

namespace podkeeper::api {

// An absolute or a relative URL, without its fragment.
struct Url {
  std::string scheme;       // In lower case.
  std::string host;         // Without brackets. Empty in a relative URL.
  std::optional<int> port;  // 0 if what is written is no port number.
  std::string target;       // The path and the query, escaped.
};
std::optional<Url> parse_url(std::string_view text);

// Escapes all but letters, digits, `-._~` and the characters of `kept`, which must not include `%`.
std::string url_escape(std::string_view text, const char* kept = "");
// For a path and query that a user wrote: escapes only spaces, control characters and what is not ASCII.
std::string escape_target(std::string_view target);
std::string unescape_path(std::string_view path);
// A `+` stands for a space.
std::multimap<std::string, std::string, std::less<>> parse_query(std::string_view query);

}  // namespace podkeeper::api
