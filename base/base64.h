#pragma once

#include <string>
#include <string_view>

namespace podkeeper {

std::string encode_base64(std::string_view bytes);
// Skips line ends, and stops at the first other character that does not belong.
std::string decode_base64(std::string_view text);

}  // namespace podkeeper
