// The checks of the parsers behind port-forward, exec and top. Each throws if a promise is broken.
#pragma once

#include <stdexcept>
#include <vector>

#include "api/http/frame_cutter.h"
#include "api/kube/spdy.h"
#include "api/node/usage.h"

namespace podkeeper::testing {

// What a reader makes of the bytes when it gets `step` at a time, as text. The pieces of a stream's data are joined.
inline std::string spdy_transcript(std::string_view bytes, std::size_t step) {
  using Type = api::SpdyEvent::Type;
  std::string text;
  std::optional<std::uint32_t> in_data_of;
  const auto note = [&](const api::SpdyEvent& event) {
    if (event.headers.size() > api::kMostSpdyHeaders) throw std::logic_error{"headers stay within their limit"};
    const auto stream = event.type == Type::kData ? std::optional{event.id} : std::nullopt;
    if (std::exchange(in_data_of, stream) != stream || !stream) {
      static const std::vector<std::string> names{"open", "data", "end", "reset", "ping"};
      text += "[" + names.at(static_cast<std::size_t>(event.type)) + " " + std::to_string(event.id) + "]";
    }
    for (const auto& [name, value] : event.headers) text.append(name).append("=").append(value).append(";");
    text += event.data;
  };
  api::SpdyReader reader;
  for (std::size_t offset = 0; offset < bytes.size(); offset += step) {
    if (const auto read = reader.read(bytes.substr(offset, step), note); !read) return text + read.error().message;
  }
  return text;
}

inline void check_spdy(std::string_view bytes) {
  if (spdy_transcript(bytes, 1) != spdy_transcript(bytes, bytes.size() + 1))
    throw std::logic_error{"the events do not depend on how the bytes are split"};
}

// The offsets at which the answer and each frame end, when the cutter gets `step` bytes at a time.
inline std::vector<std::size_t> websocket_frame_ends(std::string_view bytes, std::size_t step) {
  api::FrameCutter cutter;
  std::vector<std::size_t> ends;
  for (std::size_t offset = 0; offset < bytes.size();) {
    const std::string_view piece = bytes.substr(offset, step);
    const std::size_t taken = cutter.take(piece);
    if (taken == 0 || taken > piece.size())
      throw std::logic_error{"it takes at least a byte, and no more than it gets"};
    offset += taken;
    if (cutter.is_at_an_end()) ends.push_back(offset);
  }
  return ends;
}

inline void check_websocket(std::string_view bytes) {
  if (websocket_frame_ends(bytes, 1) != websocket_frame_ends(bytes, bytes.size()))
    throw std::logic_error{"the ends do not depend on how the bytes are split"};
}

inline void check_usage(std::string_view bytes) {
  const auto usage = api::NodeUsage::parse(bytes);
  if (!usage || usage->text().size() > api::kLargestUsageReport) return;
  const auto again = api::NodeUsage::parse(usage->text());
  if (!again || again->text() != usage->text()) throw std::logic_error{"a report reads back the same"};
}

}  // namespace podkeeper::testing
