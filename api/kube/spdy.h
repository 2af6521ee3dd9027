// As much of SPDY/3.1 as port-forward uses. Its peers keep no flow-control windows.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "base/result.h"

namespace podkeeper::api {

using SpdyHeaders = std::map<std::string, std::string>;

// Past any of these, the reader fails. A data frame may have any size, since it is passed on as it comes.
inline constexpr std::size_t kLargestSpdyControlFrame = 16U << 10U;
inline constexpr std::size_t kLargestSpdyHeaderBlock = 16U << 10U;  // Inflated.
inline constexpr std::size_t kMostSpdyHeaders = 64;

struct SpdyEvent {
  enum class Type : std::uint8_t { kOpen, kData, kEnd, kReset, kPing };

  Type type;
  std::uint32_t id;  // The stream's, or the ping's.
  std::string_view data;
  SpdyHeaders headers;
};

class SpdyReader {
 public:
  using OnEvent = std::function<void(const SpdyEvent&)>;

  // The bytes may be split anywhere. After a failure, every later call fails too.
  Result<void> read(std::string_view bytes, const OnEvent& on_event);

 private:
  struct Inflater;

  Result<void> read_some(std::string_view& bytes, const OnEvent& on_event);
  Result<void> read_control_frame(const OnEvent& on_event);
  Result<std::string> inflate(std::string_view block);

  std::string frame_;  // Its header, and the body too of a control frame.
  std::size_t body_left_ = 0;
  std::shared_ptr<Inflater> inflater_;
  Result<void> state_;
};

// Each method returns a frame, and they must be sent in the order in which they were made.
class SpdyWriter {
 public:
  // The status of a reset.
  enum class Why : std::uint8_t { kRefused = 3, kCancelled = 5 };

  std::string open(std::uint32_t stream, const SpdyHeaders& headers);
  std::string accept(std::uint32_t stream);
  // `bytes` must be less than 16 MiB.
  static std::string data(std::uint32_t stream, std::string_view bytes);
  static std::string end(std::uint32_t stream);
  static std::string reset(std::uint32_t stream, Why why);
  static std::string ping(std::uint32_t id);

 private:
  std::string header_block(const SpdyHeaders& headers);

  bool has_begun_ = false;
};

// The preset dictionary of every header block, as the protocol defines it.
std::string spdy_dictionary();

}  // namespace podkeeper::api
