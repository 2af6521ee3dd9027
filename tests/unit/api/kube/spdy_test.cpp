#include <zlib.h>

#include <gmock/gmock.h>

#include "tests/fuzz/stream_parsers.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using namespace std::string_literals;
using api::SpdyWriter;

std::string spdy_read_whole(const std::string& bytes) {
  check_spdy(bytes);
  return spdy_transcript(bytes, bytes.size());
}

// A SYN_REPLY whose header block inflates to `plain`.
std::string spdy_reply_with(const std::string& plain) {
  std::string block(::compressBound(plain.size()) + 16, '\0');
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(plain.data())),
                  .avail_in = static_cast<uInt>(plain.size()),
                  .next_out = reinterpret_cast<Bytef*>(block.data()),
                  .avail_out = static_cast<uInt>(block.size())};
  deflateInit(&stream, Z_BEST_COMPRESSION);
  ::deflate(&stream, Z_SYNC_FLUSH);
  block.resize(stream.total_out);
  ::deflateEnd(&stream);
  return "\x80\x03\0\x02\0\0\0"s + static_cast<char>(block.size() + 4) + "\0\0\0\x01"s + block;
}

TEST(Spdy, TheDictionaryIsTheProtocols) {
  const std::string dictionary = api::spdy_dictionary();
  EXPECT_EQ(dictionary.size(), 1423U);
  EXPECT_EQ(::adler32(1, reinterpret_cast<const Bytef*>(dictionary.data()), dictionary.size()), 0xe3c6a7c2);
}

TEST(Spdy, ReadsAConnectionWhoseHeadersUseTheDictionary) {
  EXPECT_EQ(spdy_read_whole(must(read_file(source_dir() / "tests/fuzz/inputs/spdy/connection"))),
            "[open 1]port=80;requestid=0;streamtype=error;[end 1]"
            "[open 3]port=80;requestid=0;streamtype=data;[data 3]hello[ping 1][end 3][reset 3]");
}

TEST(Spdy, ReadsWhatItWrites) {
  SpdyWriter writer;
  std::string bytes = writer.accept(1);
  EXPECT_EQ(bytes, "\x80\x03\0\x02\0\0\0\x14\0\0\0\x01\x78\x01\0\x04\0\xfb\xff\0\0\0\0\0\0\0\xff\xff"s);
  const std::string long_text(70'000, 'x');
  bytes += writer.open(5, {{"port", long_text.substr(0, 300)}}) + SpdyWriter::data(5, long_text) + SpdyWriter::end(5) +
           SpdyWriter::ping(0x80000001) + SpdyWriter::reset(5, SpdyWriter::Why::kCancelled);

  EXPECT_TRUE(spdy_read_whole(bytes) == "[open 5]port=" + long_text.substr(0, 300) + ";[data 5]" + long_text +
                                            "[end 5][ping 2147483649][reset 5]");
}

TEST(Spdy, RefusesWhatIsMalformedOrPastALimit) {
  EXPECT_EQ(spdy_read_whole("\x80\x02\0\x06\0\0\0\x04"s), "a frame is not of SPDY's version 3");
  EXPECT_EQ(spdy_read_whole("\x80\x03\0\x04\0\0\x40\x01"s), "a control frame is larger than 16 KiB");
  EXPECT_EQ(spdy_read_whole("\x80\x03\0\x04\0\0\x40\0"s + std::string(16384, 'x') + SpdyWriter::ping(1)), "[ping 1]");
  EXPECT_EQ(spdy_read_whole("\x80\x03\0\x01\0\0\0\x04\0\0\0\x01"s), "a control frame is too short");
  EXPECT_EQ(spdy_read_whole("\x80\x03\0\x02\0\0\0\x08\0\0\0\x01junk"s), "a header block cannot be inflated");
  EXPECT_EQ(spdy_read_whole(spdy_reply_with(std::string(16385, '\0'))), "a header block is larger than 16 KiB");
  EXPECT_EQ(spdy_read_whole(spdy_reply_with("\0\0\0\x41"s)), "a frame has more than 64 headers");
  EXPECT_EQ(spdy_read_whole(spdy_reply_with("\0\0\0\x01\xff\xff\xff\xff"s)), "a header block is malformed");
  EXPECT_EQ(spdy_read_whole(spdy_reply_with("\0\0\0\0"s)), "");
}

}  // namespace
}  // namespace podkeeper::testing
