#include "api/node/join_token.h"

#include <algorithm>

#include "base/base64.h"
#include "base/text.h"

namespace podkeeper::api {
namespace {

constexpr std::string_view kPrefix = "pk1";

// Letters, digits, - and _ need no quotes in a shell or in YAML.
std::string encode(std::string_view bytes) {
  std::string text = encode_base64(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

std::string decode(std::string_view word) {
  std::string text{word};
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  return decode_base64(text);
}

}  // namespace

Result<JoinToken> JoinToken::parse(std::string_view text) {
  const auto parts = split(trim(text), '.');
  if (parts.size() == 5) {
    const JoinToken token{parse_address(decode(parts[1])).value_or(Address{}), decode(parts[2]), decode(parts[3])};
    if (token.text() == trim(text)) return token;
  }
  return Error{"is not a whole join token; copy all of what `podkeeper token` prints on the coordinator's machine"};
}

// The last part is a checksum, which catches mistakes in copying.
std::string JoinToken::text() const {
  const std::string body =
      std::string{kPrefix} + "." + encode(address.authority()) + "." + encode(pin) + "." + encode(secret);
  return body + "." + short_hash(body).substr(0, 6);
}

}  // namespace podkeeper::api
