#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace podkeeper::api {

// Finds where the handshake's answer and each frame end, in the bytes that a WebSocket server sends. It accepts any
// bytes, and keeps at most 14.
//
// Kubernetes' Python client polls its socket before it reads each frame. It never sees a second frame in the same TLS
// record, since OpenSSL has already taken that from the socket.
class FrameCutter {
 public:
  // Takes `data` up to the next end, or else all of it, and returns how much that was.
  std::size_t take(std::string_view data);
  bool is_at_an_end() const { return is_past_answer_ && header_.empty() && payload_left_ == 0; }

 private:
  void take_header_byte(char byte);

  bool is_past_answer_ = false;
  std::uint32_t last_four_ = 0;  // Of the answer's bytes.
  std::string header_;
  std::uint64_t payload_left_ = 0;
};

}  // namespace podkeeper::api
