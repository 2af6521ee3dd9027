#include "base/base64.h"

#include <cstdint>

#include <boost/beast/core/detail/base64.hpp>

namespace podkeeper {

namespace base64 = boost::beast::detail::base64;

std::string encode_base64(std::string_view bytes) {
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

std::string decode_base64(std::string_view text) {
  std::string digits{text};
  std::erase_if(digits, [](char character) { return character == '\r' || character == '\n'; });
  std::string bytes(digits.size(), '\0');
  bytes.resize(base64::decode(bytes.data(), digits.data(), digits.size()).first);
  return bytes;
}

}  // namespace podkeeper
