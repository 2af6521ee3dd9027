#include <gmock/gmock.h>

#include "tests/fuzz/stream_parsers.h"

namespace podkeeper::testing {
namespace {

TEST(FrameCutter, FindsTheEndOfTheAnswerAndOfFramesOfEachLength) {
  using namespace std::string_literals;
  std::string bytes;
  std::vector<std::size_t> ends;
  for (const std::string& part : {"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n"s, "\x8a\0"s,
                                  "\x82\x04\r\n\r\n"s, "\x82\x7e\x01\x02"s + std::string(258, '\x82'),
                                  "\x82\x7f\0\0\0\0\0\x01\0\x01"s + std::string(65537, '\0'), "\x88\x82mask\x03\xe8"s})
    ends.push_back(bytes.append(part).size());

  for (const std::size_t step : {1, 3, 16384, 1 << 20}) EXPECT_EQ(websocket_frame_ends(bytes, step), ends) << step;
}

}  // namespace
}  // namespace podkeeper::testing
