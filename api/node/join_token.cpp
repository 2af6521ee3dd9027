#include "api/node/join_token.h"

#include "base/base64.h"
#include "base/text.h"

namespace podkeeper::api {
namespace {

constexpr std::string_view kPrefix = "pk1";

}  // namespace

Result<JoinToken> JoinToken::parse(std::string_view text) {
  const auto parts = split(trim(text), '.');
  if (parts.size() == 5) {
    const JoinToken token{parse_address(decode_base64_url(parts[1])).value_or(Address{}), decode_base64_url(parts[2]),
                          decode_base64_url(parts[3])};
    if (token.text() == trim(text)) return token;
  }
  return Error{"is not a whole join token; copy all of what `podkeeper token` prints on the coordinator's machine"};
}

// The last part is a checksum, which catches mistakes in copying.
std::string JoinToken::text() const {
  const std::string body = std::string{kPrefix} + "." + encode_base64_url(address.authority()) + "." +
                           encode_base64_url(pin) + "." + encode_base64_url(secret);
  return body + "." + short_hash(body).substr(0, 6);
}

}  // namespace podkeeper::api
