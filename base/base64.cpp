#include "base/base64.h"

#include <algorithm>

#include <openssl/evp.h>

namespace podkeeper {

std::string encode_base64(std::string_view bytes) {
  // OpenSSL ends the text with a NUL.
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(::EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                                reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size())));
  return text;
}

std::string decode_base64(std::string_view text) {
  std::string digits{text};
  std::erase_if(digits, [](char character) { return character == '\r' || character == '\n'; });
  const std::size_t count = std::ranges::find_if_not(digits, is_base64_digit) - digits.begin();
  // OpenSSL takes only whole groups of four digits, so the last one is filled up with zeros, which are cut off again.
  digits.replace(count, std::string::npos, -count % 4, 'A');
  std::string bytes(digits.size(), '\0');
  ::EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()), reinterpret_cast<unsigned char*>(digits.data()),
                    static_cast<int>(digits.size()));
  bytes.resize(count * 3 / 4);
  return bytes;
}

std::string encode_base64_url(std::string_view bytes) {
  std::string text = encode_base64(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

std::string decode_base64_url(std::string_view text) {
  std::string digits{text};
  std::ranges::replace(digits, '-', '+');
  std::ranges::replace(digits, '_', '/');
  return decode_base64(digits);
}

}  // namespace podkeeper
