#include "api/http/frame_cutter.h"

#include <algorithm>

namespace podkeeper::api {

void FrameCutter::take_header_byte(char byte) {
  header_ += byte;
  if (header_.size() < 2) return;
  const auto second = static_cast<unsigned char>(header_[1]);
  const unsigned short_length = second & 0x7fU;
  const std::size_t length_bytes = short_length == 127 ? 8 : (short_length == 126 ? 2 : 0);
  const std::size_t mask_bytes = (second & 0x80U) != 0 ? 4 : 0;
  if (header_.size() < 2 + length_bytes + mask_bytes) return;
  payload_left_ = length_bytes == 0 ? short_length : 0;
  for (const unsigned char digit : header_.substr(2, length_bytes)) payload_left_ = (payload_left_ << 8U) | digit;
  header_.clear();
}

std::size_t FrameCutter::take(std::string_view data) {
  constexpr std::uint32_t kEmptyLine = 0x0d0a0d0a;
  std::size_t taken = 0;
  while (taken < data.size()) {
    if (!is_past_answer_) {
      last_four_ = (last_four_ << 8U) | static_cast<unsigned char>(data[taken++]);
      is_past_answer_ = last_four_ == kEmptyLine;
    } else if (payload_left_ == 0) {
      take_header_byte(data[taken++]);
    } else {
      const std::size_t size = std::min<std::uint64_t>(payload_left_, data.size() - taken);
      taken += size;
      payload_left_ -= size;
    }
    if (is_at_an_end()) break;
  }
  return taken;
}

}  // namespace podkeeper::api
