#include "api/net/url.h"

#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/parse_query.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "base/text.h"

namespace podkeeper::api {
namespace {

namespace urls = boost::urls;

// Keeps the escapes that the text has. A `%` that begins none is replaced by `bare_percent`.
std::string escape_rest(std::string_view text, const char* kept = "!$&'()*+,;=:@/?", const char* bare_percent = "%25") {
  std::string escaped;
  for (const std::string_view piece : split(text, '%')) {
    const bool is_escape = piece.size() >= 2 && piece[0] != '-' && parse_integer(piece.substr(0, 2), 16);
    if (piece.data() != text.data()) escaped += is_escape ? "%" : bare_percent;
    escaped += url_escape(piece, kept);
  }
  return escaped;
}

}  // namespace

std::optional<Url> parse_url(std::string_view text) {
  text = text.substr(0, text.find('#'));
  // The brackets round an IPv6 address must stay as they are.
  const bool has_ipv6 = text.substr(std::min(text.find_first_of("/?"), text.size())).starts_with("//[");
  const std::size_t kept = has_ipv6 ? text.find(']') + 1 : 0;
  const std::string strict = std::string{text.substr(0, kept)} + escape_rest(text.substr(kept));
  const auto url = urls::parse_uri_reference(strict);
  if (!url) return std::nullopt;
  return Url{lower_case(url->scheme()), url->host_address(),
             url->has_port() ? std::optional<int>{url->port_number()} : std::nullopt,
             std::string{url->encoded_target()}};
}

std::string url_escape(std::string_view text, const char* kept) {
  return urls::encode(text, urls::unreserved_chars + urls::grammar::lut_chars{kept});
}

std::string escape_target(std::string_view target) {
  return escape_rest(target.substr(0, target.find('#')), R"(!"$&'()*+,/:;<=>?@[\]^`{|})", "%");
}

std::string unescape_path(std::string_view path) { return urls::pct_string_view{escape_rest(path)}.decode(); }

std::multimap<std::string, std::string, std::less<>> parse_query(std::string_view query) {
  std::multimap<std::string, std::string, std::less<>> found;
  const std::string strict = escape_rest(query);
  const auto parameters = urls::parse_query(strict);
  const urls::encoding_opts plus_is_space{true};
  for (const auto& each : parameters.value())
    found.emplace(each.key.decode(plus_is_space), each.value.decode(plus_is_space));
  return found;
}

}  // namespace podkeeper::api
