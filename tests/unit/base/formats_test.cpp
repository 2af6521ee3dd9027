#include <gmock/gmock.h>

#include "base/base64.h"
#include "base/text.h"
#include "base/time.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

TEST(Time, IsWrittenAndReadInRfc3339) {
  const WallTime time{1767366245s + 6ns};
  EXPECT_EQ(format_rfc3339_nano(time), "2026-01-02T15:04:05.000000006Z");
  EXPECT_EQ(parse_rfc3339("2026-01-02T16:04:05.000000006+01:00"), time);
  EXPECT_FALSE(parse_rfc3339("2026-01-02"));
}

TEST(Time, DurationsReadWell) {
  EXPECT_EQ(format_duration(40ms) + " " + format_duration(1549ms) + " " + format_duration(2min), "40ms 1.5s 120s");
  EXPECT_EQ(format_age(45s) + " " + format_age(200s) + " " + format_age(5h) + " " + format_age(72h), "45s 3m20s 5h 3d");
}

TEST(Base64, SkipsLineEndsNeedsNoPaddingAndStopsAtAnythingElse) {
  EXPECT_EQ(encode_base64("") + encode_base64("a") + encode_base64({"\0\xff", 2}), "YQ==AP8=");
  for (const char* text : {"YWJjZA==", "YWJjZA", "YW\r\nJjZA=\n", "YWJjZA YQ", "YWJjZA==YQ=="})
    EXPECT_EQ(decode_base64(text), "abcd") << text;
  EXPECT_EQ(decode_base64("") + decode_base64("Y") + decode_base64(" YQ=="), "");
}

TEST(Text, NothingThatATerminalObeysIsPrintable) {
  EXPECT_EQ(printable("é\033[2J\n\xc2\x9b\xff"), R"(é\x1b[2J\n\xc2\x9b\xff)");
  EXPECT_EQ(repair_utf8("a\xed\xa0\x80"), "a\uFFFD\uFFFD\uFFFD");
}

}  // namespace
}  // namespace podkeeper::testing
