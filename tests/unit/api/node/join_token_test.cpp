#include "api/node/join_token.h"

#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

TEST(JoinToken, IsOneWordAndNoSlipInCopyingGoesUnnoticed) {
  const std::string text = api::JoinToken{{"::1", 7443}, std::string(32, '\xfb'), "secret"}.text();
  EXPECT_THAT(text, ::testing::MatchesRegex("[A-Za-z0-9._-]+"));
  EXPECT_EQ(must(api::JoinToken::parse(text + "\n")).address.authority(), "[::1]:7443");
  for (std::size_t index = 0; index < text.size(); ++index)
    EXPECT_FALSE(api::JoinToken::parse(std::string{text}.erase(index, 1))) << index;
}

}  // namespace
}  // namespace podkeeper::testing
