#include "api/kube/continue_token.h"

#include "base/base64.h"

namespace podkeeper::api {

Result<ContinueToken> ContinueToken::parse(std::string_view text) {
  constexpr std::size_t kLongestToken = 4096;
  const json::value content = parse_json(decode_base64_url(text.substr(0, kLongestToken))).value_or({});
  const JsonView view = content;
  ContinueToken token{view["rv"].integer().value_or(0), view["ns"].string(), view["name"].string(),
                      view["uid"].string()};
  if (token.revision <= 0 || token.text() != text) return Error{"the continue token is not one that this server gave"};
  return token;
}

std::string ContinueToken::text() const {
  return encode_base64_url(to_text({{"rv", revision}, {"ns", ns}, {"name", name}, {"uid", uid}}));
}

}  // namespace podkeeper::api
